package e2e

import (
	"testing"

	"weft/test/lab"
	"weft/test/needs"
)

// FRR gives the kernel its routes by nexthop objects.
func TestFRR(t *testing.T) {
	t.Parallel()
	const zebra, staticd = "/usr/lib/frr/zebra", "/usr/lib/frr/staticd"
	needs.Programs(t, zebra, staticd, "ip")
	n, dir := newNetwork(t, 1), openDir(t)
	d := n.pair("")
	run := func(program, name, config string) (stop func()) {
		return n.keep(n.Router, program, "-P", "0", "-z", dir+"/zserv", "--vty_socket", dir, "-i", dir+"/"+name, "-f", file(t, "frr.conf", config))
	}
	run(zebra, "zebra", "")
	n.awaitOutput(n.Router, "ls "+dir, "zserv")
	stop := run(staticd, "staticd", "ip route 172.16.0.0/12 "+lab.Server4+"\nip route 172.16.0.0/12 198.18.0.3\nip route 192.0.2.0/24 blackhole\n")
	n.awaitOutput(n.Router, "ip nexthop", "group")
	d.await("show config learned", "172.16.0.0/12 via "+lab.Server4+" wan", "172.16.0.0/12 via 198.18.0.3 wan", "192.0.2.0/24 via drop")
	n.ipBatch(n.Server, "address add 172.16.0.1/32 dev eth0", "address add 198.18.0.3/24 dev eth0")
	n.wantTransfer(n.Client, n.Server, "172.16.0.1:0")
	stop()
	d.await("show config learned", "!172.16.0.0", "!192.0.2.0")
}
