package differential

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"weft/test/kit"
	"weft/test/lab"
	"weft/test/needs"
	"weft/test/packets"
)

// ruleset is `firewall add permit from lan to wan`, and a way through for the markers.
const ruleset = `table inet test {
	chain early {
		type filter hook prerouting priority raw
		ip saddr 192.0.2.1 notrack
	}
	chain forward {
		type filter hook forward priority filter; policy drop
		ip saddr 192.0.2.1 accept
		ct state invalid drop
		ct state established,related accept
		iifname lan oifname wan accept
	}
}`

// Frames for this MAC are for no host, so no stack answers them.
const nobody = "02:00:00:00:00:99"

// linux is a router in a namespace. The far ends of its two veths are in another, with a packet socket.
type linux struct {
	router, outside *lab.Host
	socket          int
	ports           [2]unix.SockaddrLinklayer
	markers         [2][]byte
	buffer          [2048]byte
	table           *table
}

func newLinux(t *testing.T, pickup bool) *linux {
	t.Helper()
	needs.Root(t)
	needs.Programs(t, "nft")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	l := &linux{}
	for _, host := range []**lab.Host{&l.router, &l.outside} {
		h, err := lab.NewHost()
		must(err)
		t.Cleanup(func() { _ = h.Close() })
		*host = h
	}
	must(errors.Join(l.plug(client), l.plug(server)))
	if output, err := l.router.Run(t.Context(), "nft", ruleset); err != nil {
		t.Fatalf("nft: %v: %s", err, output)
	}
	must(l.router.Do(func() (err error) {
		l.table, err = openTable()
		return errors.Join(err, tune(pickup))
	}))
	t.Cleanup(l.table.close)
	must(l.outside.Do(l.listen))
	t.Cleanup(func() { _ = unix.Close(l.socket) })
	return l
}

// tune sets up the namespace that it is called in.
func tune(pickup bool) (err error) {
	for name, value := range map[string]string{
		"ipv4/ip_forward":                          "1",
		"ipv4/conf/all/rp_filter":                  "0",
		"ipv4/conf/lan/rp_filter":                  "0",
		"ipv4/conf/wan/rp_filter":                  "0",
		"ipv6/conf/all/forwarding":                 "1",
		"netfilter/nf_conntrack_acct":              "1",
		"netfilter/nf_conntrack_tcp_loose":         map[bool]string{false: "0", true: "1"}[pickup],
		"netfilter/nf_conntrack_tcp_timeout_close": "60", // weft's clock stands still; this one must outlast a stall
	} {
		err = errors.Join(err, os.WriteFile("/proc/sys/net/"+name, []byte(value), 0))
	}
	return err
}

// plug makes the link to one side, with the addresses of [kit.Routing].
func (l *linux) plug(s side) error {
	veth := netlink.NewVeth(netlink.LinkAttrs{
		Name: s.port(), HardwareAddr: packets.MAC([...]string{kit.LanMAC, kit.WanMAC}[s]), TxQLen: -1,
	})
	veth.PeerName = s.String()
	if err := l.router.LinkAdd(veth); err != nil {
		return err
	}
	err := errors.Join(l.router.Give(veth.PeerName, l.outside), l.outside.SetLink(veth.PeerName, true), l.router.SetLink(veth.Name, true))
	for _, f := range kit.Families() {
		own, next := [...]string{f.Lan, f.Wan}[s], netip.MustParseAddr([...]string{f.Host, f.Gateway}[s]).AsSlice()
		err = errors.Join(err, l.router.AddAddress(veth.Name, own+map[bool]string{false: "/24", true: "/64"}[f.Six]),
			l.router.NeighAdd(&netlink.Neigh{LinkIndex: veth.Index, State: netlink.NUD_PERMANENT, IP: next, HardwareAddr: packets.MAC(nobody)}))
		if s == server {
			err = errors.Join(err, l.router.RouteAdd(&netlink.Route{LinkIndex: veth.Index, Gw: next}))
		}
	}
	peer, errPeer := l.outside.LinkByName(veth.PeerName)
	if err := errors.Join(err, errPeer); err != nil {
		return err
	}
	l.ports[s].Ifindex = peer.Attrs().Index
	marker := endsOf(kit.Families()[0], 0).from(s)
	marker.Src = netip.MustParseAddrPort("192.0.2.1:9")
	l.markers[s] = marker.UDP(nil)
	return nil
}

func (l *linux) listen() (err error) {
	all := binary.NativeEndian.Uint16([]byte{0, unix.ETH_P_ALL})
	if l.socket, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, int(all)); err != nil {
		return err
	}
	return errors.Join(unix.SetsockoptInt(l.socket, unix.SOL_PACKET, unix.PACKET_IGNORE_OUTGOING, 1),
		unix.SetsockoptTimeval(l.socket, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Sec: 20}))
}

// reading is Linux's verdict on a packet, and its entry afterwards.
type reading struct {
	passed bool
	entry
}

// judge sends a conversation, one packet at a time.
func (l *linux) judge(c conversation) (readings []reading, err error) {
	err = l.outside.Do(func() error {
		if err := pin(); err != nil {
			return err
		}
		for _, p := range c.packets {
			passed, err := l.passes(p)
			entry, errEntry := l.table.find(c.ends)
			if err := errors.Join(err, errEntry); err != nil {
				return fmt.Errorf("%v: %w", p, err)
			}
			readings = append(readings, reading{passed, entry})
		}
		return nil
	})
	return readings, err
}

// pin keeps the thread on its CPU. A veth queues frames on the sender's CPU, so they stay in order.
func pin() error {
	var allowed, one unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return err
	}
	cpu := 0
	for !allowed.IsSet(cpu) {
		cpu++
	}
	one.Set(cpu)
	return unix.SchedSetaffinity(0, &one)
}

// passes sends a packet and then a marker. What has not come out before the marker has been
// dropped, so no verdict rests on a timeout.
func (l *linux) passes(p packet) (passed bool, err error) {
	for _, frame := range [][]byte{p.frame, l.markers[p.from]} {
		if err := unix.Sendto(l.socket, frame, 0, &l.ports[p.from]); err != nil {
			return false, err
		}
	}
	for {
		n, err := unix.Read(l.socket, l.buffer[:])
		switch frame := l.buffer[:max(n, 0)]; {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return false, fmt.Errorf("waiting for the marker: %w", err)
		case frame[0]&1 != 0: // multicast, from a link that is coming up
		case forwardedFrom(frame, l.markers[p.from]):
			return passed, nil
		case forwardedFrom(frame, p.frame) && !passed:
			passed = true
		default:
			return false, fmt.Errorf("unexpected frame % x", frame)
		}
	}
}

// forwardedFrom compares two frames from their IP addresses on, without padding.
func forwardedFrom(out, in []byte) bool {
	addresses, length := 14+12, 14+int(binary.BigEndian.Uint16(in[14+2:]))
	if headerLength(in) == 40 {
		addresses, length = 14+8, len(in)
	}
	return len(out) >= length && bytes.Equal(out[addresses:length], in[addresses:length])
}
