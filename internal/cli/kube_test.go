package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// runAs runs the program under a name, and returns its standard output.
func runAs(t *testing.T, argv ...string) string {
	t.Helper()
	var out, errs strings.Builder
	root := invokedAs(newRootCommand(), argv)
	root.SetOut(&out)
	root.SetErr(&errs)
	if code := execute(t.Context(), root); code != 0 {
		t.Fatalf("%v: exit status %d\n%s", argv, code, errs.String())
	}
	return out.String()
}

func TestHelpNamesTheProgramAsItWasRun(t *testing.T) {
	plugin := runAs(t, "/usr/local/bin/"+pluginName, "plan", "--help")
	for _, want := range []string{"kubectl dovetail plan [-f PATH]", "\n  kubectl dovetail plan --live", "| kubectl dovetail plan -f -"} {
		if !strings.Contains(plugin, want) {
			t.Errorf("the plugin's help lacks %q:\n%s", want, plugin)
		}
	}
	if plain := runAs(t, "dovetail", "plan", "--help"); strings.Contains(plain, "kubectl dovetail") {
		t.Error(plain)
	}
}

func TestFlagValuesAreCompleted(t *testing.T) {
	kubeconfig := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(kubeconfig, []byte("{apiVersion: v1, kind: Config, contexts: [{name: prod, context: {}}, {name: dev, context: {}}]}"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", kubeconfig)
	for flag, want := range map[string]string{
		"--context":           "dev\nprod\n:4\n",
		"-o":                  "table\njson\n",
		"--min-values-policy": "Strict\nBestEffort\n:4\n",
		"-f":                  "yaml\nyml\njson\n:8\n",
	} {
		for _, argv := range [][]string{{completerName}, {"dovetail", "__complete"}} {
			if got := runAs(t, append(argv, "plan", flag, "")...); !strings.HasPrefix(got, want) {
				t.Errorf("%s after %s gives %q, want %q", argv[0], flag, got, want)
			}
		}
	}
}
