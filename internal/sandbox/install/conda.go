package install

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/dovetail/dovetail/internal/sandbox/process"
)

func findCondaManager() (string, bool) {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, true
		}
	}
	return "", false
}

func installWithConda(ctx context.Context, manager, prefix string, packages []string, progress io.Writer) error {
	installer, err := process.Start(process.Spec{
		Path: manager,
		Args: append([]string{"create", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}, packages...),
		Env:  os.Environ(), // the user's mirrors and proxies apply
		// A pipe, not the terminal itself: the installer is in a background process group, which may not control it.
		Output: io.MultiWriter(progress),
	})
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, installer.Kill)()
	if err := installer.Wait(); err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return fmt.Errorf("%s create: %w", manager, err)
	}
	fmt.Fprintln(progress, "Installed. Dovetail finds these programs by itself, with nothing activated.")
	return nil
}
