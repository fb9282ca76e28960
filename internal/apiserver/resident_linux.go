package apiserver

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// unmapProgram hands the pages of the program's own file back to the page cache, from which those
// that are still in use return. Initializing every package touches two thirds of that file, and
// most of it never again. It is only advice to the kernel, so nothing is an error.
func unmapProgram() {
	program, _ := os.Executable()
	mappings, _ := os.ReadFile("/proc/self/smaps")
	var start, end uintptr
	readOnly := false
	for line := range strings.Lines(string(mappings)) {
		switch fields := strings.Fields(line); {
		case len(fields) < 2:
		case !strings.HasSuffix(fields[0], ":"):
			_, err := fmt.Sscanf(fields[0], "%x-%x", &start, &end)
			readOnly = err == nil && !strings.Contains(fields[1], "w") && strings.HasSuffix(line, " "+program+"\n")
		// An anonymous page differs from the file, as after a relocation, and would be lost.
		case readOnly && fields[0] == "Anonymous:" && fields[1] == "0":
			_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, start, end-start, syscall.MADV_DONTNEED)
		}
	}
}
