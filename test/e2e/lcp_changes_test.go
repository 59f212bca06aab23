package e2e

import (
	"errors"
	"net"
	"testing"

	"golang.org/x/sys/unix"

	"weft/test/lab"
)

func TestUndoingAChangeBringsBackWhatLinuxHadOnATap(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	d := n.pair("create tap host-if side0 name side\nset interface state side up\n")
	n.ipBatch(n.Router, "route add 172.16.0.0/12 via 198.18.0.2", "link set wan0 mtu 1400", "address add 10.9.0.1/24 dev side0")
	wantAsBefore := func() {
		t.Helper()
		d.await("show ip fib", "172.16.0.0/12")
		d.await("show interface wan", "1400")
		n.awaitOutput(n.Router, "ip address show side0", "10.9.0.1/24", "LOWER_UP")
		for _, v := range versions() {
			n.wantTransfer(n.Client, n.Router, endpoint(v.lan, 0))
		}
	}
	wantAsBefore()
	d.ctl("config apply " + file(t, "wrong.conf", "create loopback interface\n") + " confirm 1s").succeeds()
	d.await("config history", "for lack of confirmation")
	wantAsBefore()
	d.script("lcp delete lan", "delete interface wan", "delete interface side").succeeds()
	n.awaitOutput(n.Router, "ip address show lan0", "NO-CARRIER", "10.0.0.1/24")
	d.ctl("config rollback").succeeds()
	wantAsBefore()
	d.ctl("lcp delete wan").succeeds()
	d.await("show ip fib", "10.0.0.0/24", "!172.16.0.0/12")

	// The network can move back to the device, and the tap goes once it has no address.
	d.ctl("delete interface lan").succeeds()
	n.ipBatch(n.Router, "link set eth1 up", "address add 10.0.0.1/24 dev eth1", "address add 2001:db8:1::1/64 dev eth1 nodad")
	for _, client := range []string{lab.Client4, lab.Client6} {
		n.awaitOutput(n.Router, "ip route get "+client, "dev eth1")
	}
	n.ipBatch(n.Router, "address flush dev lan0")
	d.ctl("delete interface side").succeeds()
	n.awaitOutput(n.Router, "ip link", "!lan0")
	d.wantNoLeak()
}

func TestTheDevicesBehindAPairStayClosed(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	n.ipBatch(n.Router, "link set eth1 up")
	d := launch{host: n.Router}.start(t, `create interface af_xdp host-if eth1 name port
create loopback interface name lan
set interface l2 bridge port 1
set interface l2 bridge lan 1 bvi
set interface state port up
set interface state lan up
lcp create lan host-if lan0
`)
	n.ipBatch(n.Router, "address add 10.0.0.1/24 dev lan0")
	n.wantTransfer(n.Client, n.Router, "10.0.0.1:0")
	d.stop()
	wantText(t, n.run(n.Router, "ip", "link", "show", "eth1"), "xdp")
}

func TestLinuxTakesNoInsideAddressOut(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	d := n.pair("set interface nat44 in lan out wan\nnat44 add interface address wan\n")
	conn := n.udpPort(n.Router, "10.0.0.1:0").(*net.UDPConn)
	raw, err := conn.SyscallConn()
	must(t, err)
	must(t, raw.Control(func(fd uintptr) { err = unix.BindToDevice(int(fd), "wan0") }))
	must(t, err)
	eventually(t, func() error {
		_, err := conn.WriteTo([]byte("hello"), &net.UDPAddr{IP: net.ParseIP("198.18.0.255"), Port: 7})
		return errors.Join(err, hasAll(d.ctl("show errors").succeeds(), "would take an inside address out"))
	})
}
