package userdata

import (
	"errors"
	"fmt"
	"strings"
)

// ReadWindows reads a <powershell> block that calls Start-EKSBootstrap.ps1.
func ReadWindows(data []byte, hardware Hardware) (*Settings, error) {
	_, script, opened := strings.Cut(string(data), "<powershell>")
	script, _, closed := strings.Cut(script, "</powershell>")
	if !opened || !closed {
		return nil, errors.New("there is no <powershell> block")
	}
	script = strings.NewReplacer("`\r\n", " ", "`\n", " ").Replace(script)

	for line := range strings.Lines(script) {
		line = strings.TrimSpace(line)
		if !strings.HasPrefix(line, "&") || !strings.Contains(strings.ToLower(line), "eksbootstrap") {
			continue
		}
		words, err := splitWords(line, powerShellQuoting)
		if err != nil {
			return nil, fmt.Errorf("the call of Start-EKSBootstrap.ps1: %w", err)
		}
		parameter := func(name string) string {
			for i, word := range words[:len(words)-1] {
				if strings.EqualFold(word, name) {
					return words[i+1]
				}
			}
			return ""
		}

		// Memory is reserved for the pods that the flags allow, so read them twice.
		flags := parameter("-KubeletExtraArgs")
		kubelet := DefaultKubelet(hardware.VCPUs, UpstreamMaxPods)
		if err := kubelet.applyFlags(flags); err != nil {
			return nil, err
		}
		kubelet = DefaultKubelet(hardware.VCPUs, kubelet.MaxPods)
		if err := kubelet.applyFlags(flags); err != nil {
			return nil, err
		}
		return &Settings{
			ClusterName: parameter("-EKSClusterName"),
			Endpoint:    parameter("-APIServerEndpoint"),
			CA:          parameter("-Base64ClusterCA"),
			Kubelet:     kubelet,
		}, kubelet.validate()
	}
	return nil, errors.New("the <powershell> block does not call Start-EKSBootstrap.ps1")
}
