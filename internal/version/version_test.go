package version

import (
	"runtime/debug"
	"testing"
)

func TestDescribe(t *testing.T) {
	checkout := debug.BuildInfo{
		Main:     debug.Module{Version: "v0.0.0-20260101000000-0123456789ab"},
		Settings: []debug.BuildSetting{{Key: "vcs", Value: "git"}, {Key: "vcs.revision", Value: "0123456789ab"}},
	}
	for name, test := range map[string]struct {
		release string
		build   debug.BuildInfo
		want    Info
	}{
		"release":    {"v1.2.3", checkout, Info{"v1.2.3", "0123456789ab"}},
		"checkout":   {"", checkout, Info{checkout.Main.Version, "0123456789ab"}},
		"go install": {"", debug.BuildInfo{Main: debug.Module{Version: "v1.2.0"}}, Info{Version: "v1.2.0"}},
		"unknown":    {"", debug.BuildInfo{}, Info{Version: "(devel)"}},
	} {
		if got := describe(test.release, &test.build); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}
