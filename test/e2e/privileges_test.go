package e2e

import (
	"maps"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"weft/test/lab"
)

// capabilities are all that weft says it needs.
func capabilities() map[string]uintptr {
	return map[string]uintptr{
		"CAP_NET_RAW": unix.CAP_NET_RAW, "CAP_NET_ADMIN": unix.CAP_NET_ADMIN, "CAP_BPF": unix.CAP_BPF, "CAP_IPC_LOCK": unix.CAP_IPC_LOCK,
	}
}

func (n network) unprivileged(held map[string]uintptr) launch {
	return launch{host: n.Router, user: asNobody(), capabilities: slices.Collect(maps.Values(held))}
}

func TestNamedCapabilitiesAreEnough(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 2)
	must(t, n.Router.SetLink("eth2", false))
	user := n.unprivileged(capabilities())
	user.weft(t, "doctor", "eth1").succeeds()
	d := user.start(t, lab.Routing+outbound, "--workers", "2")
	n.wantTraffic()

	// Following a change of device asks more of the kernel than starting does.
	must(t, n.Router.LinkDel(n.device(n.Router, "eth2")), n.PlugServer())
	n.wantTraffic()
	d.stop()
	n.wantGivenBack("eth1")
}

func TestEachMissingCapabilityIsNamed(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	config := file(t, "weft.conf", lab.Routing)
	run := []string{"run", config, "--socket", config + ".sock"}
	var locked unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_MEMLOCK, &locked))
	for name := range capabilities() {
		if name == "CAP_IPC_LOCK" && locked.Cur > 32<<20 {
			continue // the pool may fit without it
		}
		held := capabilities()
		delete(held, name)
		n.unprivileged(held).weft(t, run...).fails(config+":1: ", name)
		wantText(t, n.unprivileged(held).weft(t, "doctor", "eth1").fails("cannot attach"), "lacks "+name+"\n")
		n.wantGivenBack("eth1")
	}
	n.unprivileged(nil).weft(t, run...).fails("operation not permitted", "CAP_BPF")
}
