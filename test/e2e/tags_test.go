package e2e

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"weft/bpf"
	"weft/test/lab"
	"weft/test/packets"
)

// wire is a packet socket on a device of a host.
func (n network) wire(host *lab.Host, device string) *os.File {
	n.t.Helper()
	var fd int
	must(n.t, host.Do(func() (err error) {
		fd, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		return err
	}))
	const everyProtocol = unix.ETH_P_ALL << 8 // in network order
	must(n.t, unix.Bind(fd, &unix.SockaddrLinklayer{Ifindex: n.device(host, device).Attrs().Index, Protocol: everyProtocol}))
	f := os.NewFile(uintptr(fd), device)
	n.t.Cleanup(func() { _ = f.Close() })
	return f
}

// A bridge takes the tag off a frame, and gives it to a veth apart, as a VLAN device does.
func TestOffloadedTagsAreNotLost(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	if !bpf.SeesTags() {
		t.Skip("this kernel does not tell XDP of offloaded tags")
	}
	bridge, veth := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: "br0"}}, netlink.NewVeth(netlink.LinkAttrs{Name: "in", TxQLen: -1})
	veth.PeerName = "port"
	must(t, n.Client.LinkAdd(bridge), n.Client.LinkAdd(veth))
	for _, name := range []string{"port", "eth0"} {
		must(t, n.Client.LinkSetMaster(n.device(n.Client, name), bridge))
	}
	must(t, n.Client.SetLink("in", true), n.Client.SetLink("port", true), n.Client.SetLink("br0", true))
	d := n.route("share add lan vlan 8\n")
	in, linux, server := n.wire(n.Client, "in"), n.wire(n.Router, "eth1"), n.socket(n.Server, 7)
	send := func(text string, tag ...byte) {
		frame := packets.Between(lab.Client4+":7", lab.Server4+":7").UDP([]byte(text))
		_, err := in.Write(slices.Concat(n.device(n.Router, "eth1").Attrs().HardwareAddr, []byte{2, 0, 0, 0, 0, 9}, tag, frame[12:]))
		must(t, err)
	}
	got := make([]byte, 2000)
	eventually(t, func() error {
		send("weft's VLAN", 0x81, 0, 0, 7)
		send("Linux's VLAN", 0x81, 0, 0, 8)
		send("untagged")
		must(t, server.SetReadDeadline(time.Now().Add(time.Second)))
		size, _, err := server.ReadFrom(got)
		if err == nil && string(got[:size]) != "untagged" {
			t.Fatalf("a frame of %s was routed as untagged", got[:size])
		}
		return err
	})
	d.ctl("create sub-interfaces lan 8").fails("VLAN 8 cannot both be left to Linux and belong to lan.8")
	d.script("create sub-interfaces lan 7", "set interface ip address lan.7 10.0.7.1/24", "set interface state lan.7 up").succeeds()
	eventually(t, func() error {
		send("weft's VLAN", 0x81, 0, 0, 7)
		must(t, server.SetReadDeadline(time.Now().Add(time.Second)))
		size, _, err := server.ReadFrom(got)
		if err == nil && (string(got[:size]) != "weft's VLAN" || d.link("lan.7").Rx == 0) {
			return errors.New("the frame has not come by the sub-interface")
		}
		return err
	})
	d.ctl("delete interface lan.7").succeeds()
	must(t, linux.SetReadDeadline(time.Now().Add(patience)))
	for size := 0; !bytes.Contains(got[:size], []byte("Linux's VLAN")); {
		var err error
		if size, err = linux.Read(got); err != nil || bytes.Contains(got[:size], []byte("weft's VLAN")) {
			t.Fatalf("Linux did not get its own VLAN alone: %v", err)
		}
	}
	d.wantNoLeak()
}
