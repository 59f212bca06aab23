package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weft/test/lab"
)

// threadStates returns the kernel's letter for each thread of the daemon, such as R for running.
func (d *daemon) threadStates() (states string) {
	d.t.Helper()
	threads, err := filepath.Glob(fmt.Sprint("/proc/", d.Process.Pid, "/task/*/stat"))
	must(d.t, err)
	for _, thread := range threads {
		stat, _ := os.ReadFile(thread) // it may have ended
		if _, rest, ok := strings.Cut(string(stat), ") "); ok {
			states += rest[:1]
		}
	}
	return states
}

// wantAsleep waits until no thread of the daemon wants a CPU, several times in a row. A thread that
// spins always does, however busy the machine.
func (d *daemon) wantAsleep() {
	d.t.Helper()
	quiet := 0
	eventually(d.t, func() error {
		states := d.threadStates()
		if quiet++; states == "" || strings.Contains(states, "R") {
			quiet = 0
		}
		if quiet < 5 {
			return fmt.Errorf("the daemon does not go to sleep; its threads are %q", states)
		}
		return nil
	})
}

// Each failure comes in the midst of traffic, so that it finds packets in the rings.
func TestNothingSpinsWhenALinkFails(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(network) error{
		"link down": func(n network) error { return n.Router.SetLink("eth2", false) },
		"peer down": func(n network) error { return n.Server.SetLink("eth0", false) },
		"deleted":   func(n network) error { return n.Router.LinkDel(n.device(n.Router, "eth2")) },
	} {
		t.Run(name, func(t *testing.T) {
			n := newNetwork(t, 2)
			d := n.route("", "--workers", "2")
			n.wantTraffic()
			d.wantAsleep()
			client, server := n.listenUDP(n.Client, lab.Client4), n.listenUDP(n.Server, lab.Server4)
			d.unnoticed(func() {
				for range 200 {
					_, err := client.WriteTo([]byte("stranded"), server.LocalAddr())
					must(t, err)
				}
				must(t, fail(n))
			})
			d.awaitLink("wan", "no-carrier", "")
			d.wantAsleep()
			d.wantNoLeak()
		})
	}
}
