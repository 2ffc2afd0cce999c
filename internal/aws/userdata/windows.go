package userdata

import (
	"regexp"
	"strings"
)

const windowsBootstrap = `[string]$EKSBootstrapScriptFile = "$env:ProgramFiles\Amazon\EKS\Start-EKSBootstrap.ps1"`

func windows(node Node) string {
	call := []string{
		"& $EKSBootstrapScriptFile",
		"-EKSClusterName", powerShellQuote(node.Cluster.Name),
		"-APIServerEndpoint", powerShellQuote(node.Cluster.Endpoint),
	}
	if node.Cluster.CABundle != "" {
		call = append(call, "-Base64ClusterCA", powerShellQuote(node.Cluster.CABundle))
	}
	call = append(call, "-KubeletExtraArgs", powerShellQuote(kubeletFlags(node)))
	if dns := node.Kubelet.ClusterDNS; len(dns) > 0 {
		call = append(call, "-DNSClusterIP", powerShellQuote(dns[0]))
	}
	lines := []string{"<powershell>"}
	if node.Own != "" {
		lines = append(lines, node.Own)
	}
	return strings.Join(append(lines, windowsBootstrap, strings.Join(call, " "), "</powershell>"), "\n")
}

// PowerShell ends a single-quoted string at a typographic quote as well.
var singleQuotes = regexp.MustCompile("['\u2018\u2019\u201a\u201b]")

func powerShellQuote(text string) string {
	return "'" + singleQuotes.ReplaceAllString(text, "$0$0") + "'"
}
