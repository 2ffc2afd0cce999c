package sandbox

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/dovetail/dovetail/internal/sandbox/process"
)

// A workspace is the sandbox's share of a folder that may hold the user's files too:
//
//	env                      only while the sandbox is ready
//	sandbox-data/.lock       marks the folder as ours, and is held while we run
//	sandbox-data/run/        keys, etcd's data and the like, removed at exit
//	sandbox-data/logs/       kept until the next start
type workspace struct {
	root string
	lock io.Closer
}

func (w *workspace) envFile() string { return filepath.Join(w.root, "env") }
func (w *workspace) data() string    { return filepath.Join(w.root, "sandbox-data") }

func (w *workspace) run(elem ...string) string {
	return filepath.Join(w.data(), "run", filepath.Join(elem...))
}

func (w *workspace) logs(elem ...string) string {
	return filepath.Join(w.data(), "logs", filepath.Join(elem...))
}

// claimWorkspace takes dir for one sandbox, and clears what an earlier one left there.
func claimWorkspace(dir string) (*workspace, error) {
	if dir == "" {
		return nil, errors.New("the sandbox needs a folder to work in")
	}
	root, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if strings.ContainsRune(root, os.PathListSeparator) {
		return nil, fmt.Errorf("%q has a colon in it, so it cannot be named in KUBECONFIG or PATH: choose another folder", root)
	}
	w := &workspace{root: root}
	lockFile := filepath.Join(w.data(), ".lock")
	if err := w.checkOwnership(lockFile); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(w.data(), 0o700); err != nil {
		return nil, err
	}
	if w.lock, err = process.TryLock(lockFile); errors.Is(err, process.ErrLocked) {
		return nil, fmt.Errorf("another sandbox is running in %s: stop it, or choose another folder", root)
	} else if err != nil {
		return nil, err
	}
	err = errors.Join(w.removeRunFiles(), os.RemoveAll(w.logs()), os.MkdirAll(w.run(), 0o700), os.MkdirAll(w.logs(), 0o700))
	if err != nil {
		return nil, errors.Join(err, w.lock.Close())
	}
	return w, nil
}

// checkOwnership refuses a folder where either of our two names is taken by something that we did not make.
func (w *workspace) checkOwnership(lockFile string) error {
	if exists(w.envFile()) && !w.ownsEnvFile() {
		return notOurs(w.envFile())
	}
	entries, err := os.ReadDir(w.data())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(entries) > 0 && !exists(lockFile) {
		return notOurs(w.data())
	}
	return nil
}

func notOurs(path string) error {
	return fmt.Errorf("%s was not made by a sandbox and would be overwritten: move it, or choose another folder", path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (w *workspace) ownsEnvFile() bool {
	content, err := os.ReadFile(w.envFile())
	return err == nil && strings.HasPrefix(string(content), envFileHeader)
}

// publishEnvFile writes the file in one step, since its appearance tells scripts that the sandbox is ready.
func (w *workspace) publishEnvFile(content string) error {
	draft := w.run("env")
	if err := os.WriteFile(draft, []byte(content), 0o600); err != nil {
		return err
	}
	if exists(w.envFile()) {
		return notOurs(w.envFile())
	}
	return os.Rename(draft, w.envFile())
}

func (w *workspace) withdrawEnvFile() error {
	if !w.ownsEnvFile() {
		return nil
	}
	return os.Remove(w.envFile())
}

func (w *workspace) removeRunFiles() error {
	return errors.Join(w.withdrawEnvFile(), os.RemoveAll(w.run()))
}

func (w *workspace) release() error {
	return errors.Join(w.removeRunFiles(), w.lock.Close())
}
