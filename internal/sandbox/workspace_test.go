package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func checkFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func claim(t *testing.T, dir string) *workspace {
	t.Helper()
	w, err := claimWorkspace(dir)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func TestWorkspaceRefusesToOverwriteTheUsersFiles(t *testing.T) {
	for _, name := range []string{"env", "env/bin/python", "sandbox-data", "sandbox-data/logs/mine.log"} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			writeFile(t, filepath.Join(dir, name), "mine")
			culprit, _, _ := strings.Cut(name, "/")
			if _, err := claimWorkspace(dir); err == nil || !strings.Contains(err.Error(), filepath.Join(dir, culprit)) {
				t.Errorf("got %v, want an error that names %s", err, culprit)
			}
			checkFile(t, filepath.Join(dir, name), "mine")
		})
	}
}

func TestWorkspaceLeavesOtherFilesAlone(t *testing.T) {
	dir := t.TempDir()
	names := []string{"kubeconfig", "logs/app.log", "run/notes"}
	for _, name := range names {
		writeFile(t, filepath.Join(dir, name), "mine")
	}
	w := claim(t, dir)
	writeFile(t, w.envFile(), "mine") // while the sandbox starts
	if err := w.publishEnvFile(envFileHeader); err == nil {
		t.Error("the env file was published over the user's")
	}
	if err := w.release(); err != nil {
		t.Fatal(err)
	}
	for _, name := range append(names, "env") {
		checkFile(t, filepath.Join(dir, name), "mine")
	}
}

func TestWorkspaceHasOneSandboxAtATime(t *testing.T) {
	dir := t.TempDir()
	first := claim(t, dir)
	if err := first.publishEnvFile(envFileHeader); err != nil {
		t.Fatal(err)
	}
	if _, err := claimWorkspace(dir); err == nil || !strings.Contains(err.Error(), "another sandbox is running") {
		t.Errorf("got %v", err)
	}
	checkFile(t, first.envFile(), envFileHeader)

	writeFile(t, first.run("etcd", "data"), "old")
	if err := first.lock.Close(); err != nil { // all that happens when a sandbox is killed
		t.Fatal(err)
	}
	second := claim(t, dir)
	if exists(second.envFile()) || exists(second.run("etcd")) {
		t.Error("the killed sandbox's files are still there")
	}
	if err := second.release(); err != nil {
		t.Fatal(err)
	}
}

func TestEnvFileKeepsTextAsText(t *testing.T) {
	const awkward = "a b'c\"d $HOME `echo` $(echo);\n\\ é*"
	script := shellScript([]string{"KUBECONFIG=" + awkward}, awkward)
	shell := exec.Command("/bin/sh", "-c", script+`printf '%s|%s|%s' "$KUBECONFIG" "$PATH" "${AWS_PROFILE-unset}"`)
	shell.Env = []string{"PATH=/bin", "AWS_PROFILE=production"}
	got, err := shell.Output()
	if want := awkward + "|" + awkward + ":/bin|unset"; err != nil || string(got) != want {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}
