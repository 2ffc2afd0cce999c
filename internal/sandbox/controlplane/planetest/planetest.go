// Package planetest gives a test a real API server.
package planetest

import (
	"testing"

	"github.com/dovetail/dovetail/internal/sandbox/controlplane"
	"github.com/dovetail/dovetail/internal/sandbox/install"
)

// Start runs an API server without scheduler or controller manager until the
// test ends. It fills in the options' folder and programs, and returns the latter.
func Start(tb testing.TB, options controlplane.Options) (*controlplane.ControlPlane, install.Programs) {
	tb.Helper()
	if testing.Short() {
		tb.Skip("starts an API server")
	}
	programs, err := install.Find(tb.Context(), install.Options{Progress: tb.Output()})
	if err != nil {
		tb.Fatal(err)
	}
	options.Dir, options.Programs, options.APIServerOnly = tb.TempDir(), programs, true
	plane, err := controlplane.Start(tb.Context(), options)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(plane.Stop)
	return plane, programs
}
