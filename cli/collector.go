package cli

import (
	"os"
	"runtime"
)

// leastGarbage is how much the daemon's heap may grow before it is collected, however small it is.
const leastGarbage = 192 << 20

// collectRarely lasts until its result is called. Each collection stops the workers twice, and a
// heap as small as the daemon's would have one every few commands. Memory that is never touched
// counts as live, and takes no room.
func collectRarely() (end func()) {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	ballast := make([]byte, leastGarbage)
	return func() { runtime.KeepAlive(ballast) }
}
