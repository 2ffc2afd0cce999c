package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

const (
	envFileHeader = "# Written by `dovetail sandbox`. Source this file to use the sandbox.\n"

	// DirVariable names the variable in which the env file records the sandbox's folder.
	DirVariable = "DOVETAIL_SANDBOX_DIR"
)

// awsEnv makes an AWS client act as the caller on the simulator, without reading the user's files.
func (s *Sandbox) awsEnv(caller awssim.Caller) []string {
	return append(awssim.Env(s.AWSEndpoint, caller), "AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull)
}

// settings are the variables that point an administrator's tools at the sandbox.
func (s *Sandbox) settings() []string {
	return append([]string{
		"KUBECONFIG=" + s.plane.Kubeconfig(),
		"KUBECACHEDIR=" + s.workspace.run("kubectl-cache"),
		"CLUSTER_NAME=" + ClusterName,
		"CLUSTER_ENDPOINT=" + s.Config.Host,
		"INTERRUPTION_QUEUE=" + ClusterName,
		DirVariable + "=" + s.workspace.root,
	}, s.awsEnv(awssim.Admin)...)
}

// Env returns a whole environment, as KEY=value, for a program that is to use the sandbox. Of this process's own
// variables it has only PATH.
func (s *Sandbox) Env() []string {
	return append(s.settings(), "PATH="+s.workspace.run("bin")+":"+os.Getenv("PATH"), "HOME="+s.workspace.run("home"))
}

// Kubectl returns a kubectl command that talks to the sandbox.
func (s *Sandbox) Kubectl(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.programs.Kubectl, args...)
	cmd.Env = s.Env()
	return cmd
}

// EnvFile returns the path of the file for a shell to source.
func (s *Sandbox) EnvFile() string { return s.workspace.envFile() }

func (s *Sandbox) writeEnvFile() error {
	// A folder of its own, so that PATH gains kubectl and not whatever is installed beside it.
	if err := os.MkdirAll(s.workspace.run("bin"), 0o700); err != nil {
		return err
	}
	if err := os.Symlink(s.programs.Kubectl, s.workspace.run("bin", "kubectl")); err != nil {
		return err
	}
	return s.workspace.publishEnvFile(shellScript(s.settings(), s.workspace.run("bin")))
}

// overridingVariables would send a tool to the user's own account in spite of our settings.
var overridingVariables = []string{
	"AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN", "AWS_CREDENTIAL_EXPIRATION",
	"AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
	"AWS_USE_FIPS_ENDPOINT", "AWS_USE_DUALSTACK_ENDPOINT",
	"AWS_ENDPOINT_URL_EC2", "AWS_ENDPOINT_URL_EKS", "AWS_ENDPOINT_URL_FIS", "AWS_ENDPOINT_URL_IAM",
	"AWS_ENDPOINT_URL_PRICING", "AWS_ENDPOINT_URL_SQS", "AWS_ENDPOINT_URL_SSM", "AWS_ENDPOINT_URL_STS",
}

func shellScript(settings []string, bin string) string {
	var script strings.Builder
	script.WriteString(envFileHeader)
	for names := range slices.Chunk(overridingVariables, 4) {
		fmt.Fprintln(&script, "unset", strings.Join(names, " "))
	}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		fmt.Fprintf(&script, "export %s=%s\n", name, ShellQuote(value))
	}
	fmt.Fprintf(&script, "export PATH=%s:\"$PATH\"\n", ShellQuote(bin))
	return script.String()
}

// ShellQuote makes text one word of a POSIX shell command.
func ShellQuote(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
