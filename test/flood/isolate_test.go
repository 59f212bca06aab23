package flood

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"weft/test/lab"
	"weft/test/needs"
)

const isolated = "WEFT_TEST_ISOLATED"

// isolate runs a test in a process of its own, in a new network namespace that is the router's. A
// namespace for one thread would not do, since weft opens devices from any. It also leaves the test
// alone with its resident memory.
func isolate(t *testing.T, test func(*lab.Network)) {
	t.Helper()
	if os.Getenv(isolated) == "" {
		needs.Root(t)
		c := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=10m", fmt.Sprint("-test.short=", testing.Short()))
		c.Env = append(os.Environ(), isolated+"=1")
		c.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
		out, err := c.CombinedOutput()
		t.Logf("\n%s", out)
		must(t, err)
		return
	}
	router, err := lab.ThisHost()
	must(t, err)
	n, err := lab.NewNetworkAround(router, 2)
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	test(n)
}
