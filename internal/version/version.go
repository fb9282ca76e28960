// Package version tells which build of Scalebridge is running.
package version

import "runtime/debug"

// release is set by the linker in `make dist` and `make image`.
var release string

// Get returns the release, or else the module version that the Go toolchain recorded.
func Get() string {
	if release != "" {
		return release
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}
