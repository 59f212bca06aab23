package bench

import (
	"fmt"
	"os"
	"runtime/debug"
)

// resident returns the bytes of memory that the process holds, garbage aside, or 0 without /proc.
func resident() int64 {
	debug.FreeOSMemory()
	var size, pages int64
	if text, err := os.ReadFile("/proc/self/statm"); err == nil {
		_, _ = fmt.Sscan(string(text), &size, &pages)
	}
	return pages * int64(os.Getpagesize())
}
