package kit

import (
	"bytes"
	"maps"

	"weft/test/packets"
)

// The MACs of [Routing], and the link-local address that follows from the first.
const (
	LanMAC       = "02:00:00:00:00:01"
	WanMAC       = "02:00:00:00:00:02"
	LanLinkLocal = "fe80::ff:fe00:1"
)

// Family is the addresses around [Routing] in one IP version.
type Family struct {
	Name     string
	Six      bool
	Lan, Wan string // the router's own
	Host     string // on lan
	Gateway  string // on wan
	Far      string // beyond the gateway
	Default  string // the prefix of the default route
}

// Families returns IPv4's addresses, then IPv6's.
func Families() [2]Family {
	return [2]Family{
		{"ip4", false, "10.0.0.1", "198.18.0.1", "10.0.0.5", "198.18.0.2", "203.0.113.9", "0.0.0.0/0"},
		{"ip6", true, "2001:db8:1::1", "2001:db8:2::1", "2001:db8:1::5", "2001:db8:2::2", "2001:db8:9::9", "::/0"},
	}
}

// Outbound describes packets from the host on lan to the far one.
func (f Family) Outbound() packets.IP { return packets.Between(f.Host, f.Far) }

// ToRouter describes packets from the host on lan to the router.
func (f Family) ToRouter() packets.IP { return packets.Between(f.Host, f.Lan) }

// Decoded decodes frames, which must all be sound IP and have left by the interface.
func Decoded(t T, sent []Frame, out string) (all []packets.Packet) {
	t.Helper()
	for _, f := range sent {
		p, err := packets.Decode(f.Bytes)
		if err != nil {
			t.Fatalf("%v in % x", err, f.Bytes)
		}
		if f.Interface != out {
			t.Fatalf("%v from %v to %v left by %s, want %s", p.Proto, p.Src, p.Dst, f.Interface, out)
		}
		all = append(all, p)
	}
	return all
}

// Only is like [Decoded], where exactly one frame must have been sent.
func Only(t T, sent []Frame, out string) packets.Packet {
	t.Helper()
	if len(sent) != 1 {
		t.Fatalf("%d frames were sent, want one by %s", len(sent), out)
	}
	return Decoded(t, sent, out)[0]
}

// SameFrame reports whether two frames left by the same interface with the same bytes.
func SameFrame(a, b Frame) bool { return a.Interface == b.Interface && bytes.Equal(a.Bytes, b.Bytes) }

// WantDrops checks that the drops since [Router.Drops] was last called are exactly these.
func (r *Router) WantDrops(want map[string]uint64) {
	r.t.Helper()
	if got := r.Drops(); !maps.Equal(got, want) {
		r.t.Errorf("drops are %v, want %v", got, want)
	}
}

// WantDropped sends a frame, which must be dropped for the reason, and not be answered.
func (r *Router) WantDropped(in string, frame []byte, reason string) {
	r.t.Helper()
	for _, f := range r.Send(in, frame) {
		r.t.Errorf("sent by %s: % x", f.Interface, f.Bytes)
	}
	r.WantDrops(map[string]uint64{reason: 1})
}
