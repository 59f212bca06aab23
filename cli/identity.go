package cli

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// pathSeed differs from router to router, and is the same for each daemon that one of them runs. A
// flow that a restart moved to another uplink would lose its NAT mapping.
func pathSeed(socket string) [32]byte {
	// Whichever of these is missing, the others tell routers apart.
	machine, _ := os.ReadFile("/etc/machine-id")
	host, _ := os.Hostname()
	socket, _ = filepath.Abs(socket)
	return sha256.Sum256(fmt.Appendf(nil, "weft paths %q %q %q", machine, host, socket))
}
