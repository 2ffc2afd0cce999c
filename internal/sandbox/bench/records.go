package bench

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// record is a result on disk. Gob, unlike JSON, holds the NaN of a figure that could not be had.
type record struct {
	Outcome       outcome
	Usage         usage
	DeployedAfter time.Duration
}

// recallOrRun spares a slow peer's runs from being repeated while the other controller changes.
func (o *Options) recallOrRun(ctx context.Context, scenario Scenario, controller Controller) (*result, error) {
	if o.Records == "" {
		return o.runOnce(ctx, scenario, controller)
	}
	path, err := o.recordPath(scenario, controller)
	if err != nil {
		return nil, err
	}
	if recalled, err := readRecord(path); !errors.Is(err, fs.ErrNotExist) {
		fmt.Fprintf(o.Progress, "Taking %s with %s from %s\n", scenario.Name, controller.Name, path)
		return recalled, err
	}
	if err := os.MkdirAll(o.Records, 0o750); err != nil {
		return nil, err
	}
	measured, err := o.runOnce(ctx, scenario, controller)
	if err != nil {
		return nil, err
	}
	return measured, writeRecord(path, measured)
}

// recordPath depends on the controller's bytes, the workload and every setting.
func (o *Options) recordPath(scenario Scenario, controller Controller) (string, error) {
	program, err := os.Executable()
	if len(controller.Command) > 0 {
		program, err = exec.LookPath(controller.Command[0])
	}
	if err != nil {
		return "", err
	}
	content, err := os.ReadFile(program)
	if err != nil {
		return "", err
	}
	box := &o.Sandbox
	digest := sha256.New()
	digest.Write(content)
	fmt.Fprintln(digest, o.Quiet, o.Timeout, box.BootDelay, box.BootJitter, box.InstantShutdown, box.IPv6, box.LocalZone, box.ControllerEnv)
	encoder := json.NewEncoder(digest)
	if err := errors.Join(encoder.Encode(box.Catalog), encoder.Encode(o.Workload.Objects())); err != nil {
		return "", err
	}
	return filepath.Join(o.Records, fmt.Sprintf("%s-%s-%.6x.gob", scenario.Name, controller.Name, digest.Sum(nil))), nil
}

func readRecord(path string) (*result, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var r record
	if err := gob.NewDecoder(bytes.NewReader(content)).Decode(&r); err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return &result{outcome: r.Outcome, usage: r.Usage, DeployedAfter: r.DeployedAfter}, nil
}

func writeRecord(path string, r *result) error {
	var content bytes.Buffer
	if err := gob.NewEncoder(&content).Encode(record{r.outcome, r.usage, r.DeployedAfter}); err != nil {
		return err
	}
	return os.WriteFile(path, content.Bytes(), 0o600)
}
