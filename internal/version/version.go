// Package version says which build of Dovetail is running.
package version

import (
	"cmp"
	"runtime/debug"
)

// release is set by the linker in a release build.
var release string

// Info describes a build.
type Info struct {
	// Version is a release's, or else the module version that Go derived, or else "(devel)".
	Version string
	// Commit is empty unless the build was made in a checkout.
	Commit string
}

// Get describes the running binary.
func Get() Info {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		build = &debug.BuildInfo{}
	}
	return describe(release, build)
}

func describe(release string, build *debug.BuildInfo) Info {
	info := Info{Version: cmp.Or(release, build.Main.Version, "(devel)")}
	for _, setting := range build.Settings {
		if setting.Key == "vcs.revision" {
			info.Commit = setting.Value
		}
	}
	return info
}
