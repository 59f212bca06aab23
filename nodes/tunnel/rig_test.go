package tunnel_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

const (
	tunnelMAC = "02:00:00:00:00:07"
	id        = 42
)

// rig is a router with the tunnel t to a far host, beyond which lie some networks.
type rig struct {
	*kit.Router
	t            *testing.T
	kind         string
	outer, inner kit.Family
	remote       string // a host beyond the tunnel
}

const overlay = `set interface mac address t ` + tunnelMAC + `
set interface ip address t 192.168.0.1/30
set interface ip address t 2001:db8:8::1/64
set interface state t up
ip route add 172.16.0.0/16 via 192.168.0.2 t
ip route add 2001:db8:7::/48 via 2001:db8:8::2 t
`

func create(kind, src, dst string, id int, name string) string {
	return fmt.Sprintf("create %s tunnel src %s dst %s %s %d name %s\n", kind, src, dst, map[string]string{"vxlan": "vni", "gre": "key"}[kind], id, name)
}

func start(t *testing.T, kind string, outer, inner kit.Family, o kit.Options) *rig {
	t.Helper()
	r := &rig{kit.New(t, kit.Routing+create(kind, outer.Wan, outer.Far, id, "t")+overlay, o), t, kind, outer, inner, "172.16.0.5"}
	if inner.Six {
		r.remote = "2001:db8:7::5"
	}
	return r
}

func four(t *testing.T, kind string) *rig {
	t.Helper()
	return start(t, kind, kit.Families()[0], kit.Families()[0], kit.Options{})
}

// each tests both kinds of tunnel, with each IP version in each.
func each(t *testing.T, test func(r *rig)) {
	t.Helper()
	for _, kind := range []string{"vxlan", "gre"} {
		for _, outer := range kit.Families() {
			for _, inner := range kit.Families() {
				t.Run(inner.Name+" in "+kind+" over "+outer.Name, func(t *testing.T) { test(start(t, kind, outer, inner, kit.Options{})) })
			}
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (r *rig) overhead() int {
	return map[string]int{"vxlan": 30, "gre": 8}[r.kind] + map[bool]int{false: 20, true: 40}[r.outer.Six]
}

func withPort(address string, port int) string {
	if strings.Contains(address, ":") {
		address = "[" + address + "]"
	}
	return fmt.Sprint(address, ":", port)
}

// outbound and inbound describe the two directions of an inner flow.
func (r *rig) outbound(port int) packets.IP {
	p := packets.Between(withPort(r.inner.Host, port), withPort(r.remote, 53))
	p.DontFragment = true
	return p
}

func (r *rig) inbound(port int) packets.IP { return r.outbound(port).Reversed().ToMAC(tunnelMAC) }

func (r *rig) fromPeer(port int) packets.IP {
	return packets.Between(withPort(r.outer.Far, port), withPort(r.outer.Wan, 4789)).ToMAC(kit.WanMAC)
}

// wrap returns the packet in which the peer sends a frame.
func (r *rig) wrap(frame []byte) []byte { return r.wrapAs(r.fromPeer(50000), id, frame) }

func (r *rig) wrapAs(outer packets.IP, id uint32, frame []byte) []byte {
	if r.kind == "vxlan" {
		return outer.UDP(packets.Serialize(&layers.VXLAN{ValidIDFlag: true, VNI: id}, gopacket.Payload(frame)))
	}
	header := &layers.GRE{KeyPresent: true, Key: id, Protocol: layers.EthernetType(binary.BigEndian.Uint16(frame[12:]))}
	return outer.Frame(layers.IPProtocolGRE, header, gopacket.Payload(frame[14:]))
}

// unwrap checks a packet that has gone to the peer, and returns the frame in it.
func (r *rig) unwrap(outer packets.Packet) []byte {
	r.t.Helper()
	equal(r.t, "outer addresses", fmt.Sprint(outer.Src, outer.Dst), r.outer.Wan+" "+r.outer.Far)
	equal(r.t, "outer TTL", outer.TTL, 64)
	decoded := gopacket.NewPacket(outer.Payload, outer.Proto, gopacket.Default)
	if vxlan, ok := decoded.Layer(layers.LayerTypeVXLAN).(*layers.VXLAN); ok && r.kind == "vxlan" {
		equal(r.t, "UDP length", int(binary.BigEndian.Uint16(outer.Payload[4:])), len(outer.Payload))
		equal(r.t, "VXLAN header", string(vxlan.Contents), string([]byte{8, 0, 0, 0, 0, 0, id, 0}))
		return vxlan.Payload
	}
	gre, ok := decoded.Layer(layers.LayerTypeGRE).(*layers.GRE)
	if !ok || r.kind != "gre" || !gre.KeyPresent || gre.Key != id {
		r.t.Fatalf("it is not of the tunnel: %v", decoded)
	}
	return slices.Concat(make([]byte, 12), outer.Payload[2:4], gre.Payload)
}

func (r *rig) decode(frame []byte) packets.Packet {
	r.t.Helper()
	p, err := packets.Decode(frame)
	if err != nil {
		r.t.Fatalf("%v in % x", err, frame)
	}
	return p
}

// out sends a frame from lan, which must go into the tunnel in one piece.
func (r *rig) out(frame []byte) (outer, inner packets.Packet) {
	r.t.Helper()
	outer = kit.Only(r.t, r.Send("lan", frame), "wan")
	return outer, r.decode(r.unwrap(outer))
}

// in sends an outer packet, whose inner one must come out on lan.
func (r *rig) in(frames ...[]byte) packets.Packet {
	r.t.Helper()
	return kit.Only(r.t, r.Send("wan", frames...), "lan")
}

func (r *rig) wantPayload(got packets.Packet, frame []byte) {
	r.t.Helper()
	if want := r.decode(frame); !bytes.Equal(got.Payload, want.Payload) || got.Src != want.Src || got.Dst != want.Dst || got.TTL != want.TTL-1 {
		r.t.Errorf("got % x, want % x routed once", got.Datagram, want.Datagram)
	}
}

type shown struct {
	Name, Underlay, Problem string
	MTU                     int
	PathMTU                 int `json:"path_mtu"`
}

func (r *rig) show(name string) shown {
	rows := kit.Rows[shown](r.Router, "show tunnels")
	return rows[slices.IndexFunc(rows, func(s shown) bool { return s.Name == name })]
}

func withClass(frame []byte, class byte) []byte {
	if frame[14]>>4 == 6 {
		return packets.Patched(frame, 0, 0x60|class>>4, class<<4)
	}
	return packets.Patched(frame, 1, class)
}

func classOf(p packets.Packet) byte {
	if p.Src.Is6() {
		return p.Datagram[0]<<4 | p.Datagram[1]>>4
	}
	return p.Datagram[1]
}
