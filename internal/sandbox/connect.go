package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

// controlAccess lets another process of the same user steer the AWS simulator.
type controlAccess struct {
	Endpoint string `json:"endpoint"`
	Token    string `json:"token"`
}

func (w *workspace) controlFile() string { return w.run("control.json") }

func (w *workspace) writeControlFile(access controlAccess) error {
	content, err := json.Marshal(access)
	if err != nil {
		return err
	}
	return os.WriteFile(w.controlFile(), content, 0o600)
}

// Connect returns a handle on the AWS simulator of the sandbox that is running in dir.
func Connect(dir string) (*awssim.Remote, error) {
	path := (&workspace{root: dir}).controlFile()
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("no sandbox is running in %q", dir)
	} else if err != nil {
		return nil, err
	}
	var access controlAccess
	if err := json.Unmarshal(content, &access); err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return awssim.NewRemote(access.Endpoint, access.Token), nil
}
