package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dovetail/dovetail/internal/terminal"
)

// outputFlag is -o.
type outputFlag struct{ format string }

// register takes the default format first.
func (o *outputFlag) register(cmd *cobra.Command, formats ...string) {
	cmd.Flags().StringVarP(&o.format, "output", "o", formats[0], "one of "+strings.Join(formats, ", "))
	completeValues(cmd, "output", formats...)
}

func choose[T any](flag, value string, choices map[string]T) (T, error) {
	choice, known := choices[value]
	if !known {
		return choice, fmt.Errorf("--%s is %q, but must be one of %s", flag, value, strings.Join(slices.Sorted(maps.Keys(choices)), ", "))
	}
	return choice, nil
}

// withProgress runs work under a progress line. It returns on Ctrl-C, even while
// work waits for standard input, so work must have no effects.
func withProgress[T any](cmd *cobra.Command, work func(*terminal.Progress) (T, error)) (T, error) {
	progress := terminal.StartProgress(cmd.ErrOrStderr())
	defer progress.Stop()
	var result, none T
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = work(progress)
	}()
	select {
	case <-done:
	case <-cmd.Context().Done():
	}
	if cmd.Context().Err() != nil {
		return none, exitError{code: exitInterrupted}
	}
	return result, err
}
