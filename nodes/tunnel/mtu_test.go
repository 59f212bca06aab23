package tunnel_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/gopacket"

	"weft/test/kit"
	"weft/test/packets"
)

// tooBig returns a router's error about an outer packet, with the shortest quote.
func (r *rig) tooBig(about packets.Packet, mtu int) []byte {
	body := slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(mtu)), about.Datagram[:len(about.Datagram)-len(about.Payload)+8])
	return packets.Between(r.outer.Gateway, r.outer.Wan).ICMP(3<<8|4, 2<<8, body)
}

func (r *rig) longest() packets.Packet {
	r.t.Helper()
	outer, _ := r.out(r.outbound(1).Sized(1500 - r.overhead()))
	return outer
}

// wantLimit checks that inner packets pass up to a length, and that the sender of a longer one is told.
func (r *rig) wantLimit(mtu int) {
	r.t.Helper()
	r.out(r.outbound(1).Sized(mtu))
	answer := kit.Only(r.t, r.Send("lan", r.outbound(1).Sized(mtu+1)), "lan")
	equal(r.t, "the MTU that the sender is told", int(binary.BigEndian.Uint32(answer.Payload[4:])), mtu)
	r.WantDrops(map[string]uint64{"too big for the mtu": 1})
}

// wantPieces sends a frame, which must get through in outer fragments of at most an MTU.
func (r *rig) wantPieces(frame []byte, mtu int) {
	r.t.Helper()
	pieces := kit.Decoded(r.t, r.Send("lan", frame), "wan")
	whole, err := packets.Reassemble(pieces)
	if err != nil || len(pieces) < 2 || len(pieces[0].Datagram) > mtu || len(pieces[0].Datagram) <= mtu-8 {
		r.t.Fatalf("%d pieces for an MTU of %d: %v", len(pieces), mtu, err)
	}
	r.wantPayload(r.decode(r.unwrap(whole)), frame)
}

func TestTheMTUFollowsTheUnderlay(t *testing.T) {
	each(t, func(r *rig) {
		r.wantLimit(1500 - r.overhead())
		r.Run("set interface mtu 9000 wan")
		r.wantLimit(9000 - r.overhead())
		r.Run("set interface mtu 1280 wan")
		r.wantPieces(r.outbound(1).Sized(1280), 1280)
	})
}

func TestThePathMTUIsLearnedAndExpires(t *testing.T) {
	for _, policy := range []string{"", "firewall default local deny\nfirewall add permit from lan to t\nset interface nat44 in lan out wan\nnat44 add interface address wan"} {
		each(t, func(r *rig) {
			r.Run(policy)
			sent := r.longest()
			equal(r.t, "outer packets forbid fragments", r.outer.Six || sent.Datagram[6] == 0x40, true)
			r.Send("wan", r.tooBig(sent, 1400), r.tooBig(sent, 1450))
			r.Run("set interface state lan up") // a build keeps it
			r.wantLimit(1400 - r.overhead())
			equal(r.t, "path MTU", r.show("t").PathMTU, 1400)
			if willing := r.outbound(1); !r.inner.Six {
				willing.DontFragment = false
				r.wantPieces(willing.Sized(1400), 1400)
			}
			r.Wait(9 * time.Minute)
			r.wantLimit(1400 - r.overhead())
			r.Wait(61 * time.Second)
			r.wantLimit(1500 - r.overhead())
			r.Send("wan", r.tooBig(sent, 1400))
			r.Run("clear tunnel path-mtu")
			r.wantLimit(1500 - r.overhead())
		})
	}
}

func TestErrorsThatAreNotBelieved(t *testing.T) {
	each(t, func(r *rig) {
		sent := r.longest()
		short, _ := r.out(r.outbound(1).Sized(100))
		stranger, sound := sent, r.tooBig(sent, 1400)
		stranger.Datagram = slices.Clone(sent.Datagram)
		stranger.Datagram[len(sent.Datagram)-len(sent.Payload)-1]++
		for what, frame := range map[string][]byte{
			"a packet that fitted":   r.tooBig(short, 1400),
			"another destination":    r.tooBig(stranger, 1400),
			"a wrong checksum":       append(sound[:len(sound)-1], sound[len(sound)-1]^1),
			"an MTU that is greater": r.tooBig(sent, 1501),
		} {
			r.Send("wan", frame)
			equal(r.t, fmt.Sprint("path MTU after ", what), r.show("t").PathMTU, 1500)
		}
		r.Send("wan", r.tooBig(sent, 100))
		equal(r.t, "the floor", r.show("t").PathMTU, map[bool]int{false: 552, true: 1500}[r.outer.Six])
		outer, _ := r.out(r.outbound(1).Sized(200))
		equal(r.t, "routers may fragment below the floor", r.outer.Six || outer.Datagram[6] == 0, true)
	})
}

func TestIPv6KeepsItsLeastMTU(t *testing.T) {
	for _, outer := range kit.Families() {
		r := start(t, "vxlan", outer, kit.Families()[1], kit.Options{})
		r.Send("wan", r.tooBig(r.longest(), 1280))
		r.wantPieces(r.outbound(1).Sized(1280), 1280)
		equal(t, "the MTU told", binary.BigEndian.Uint32(kit.Only(t, r.Send("lan", r.outbound(1).Sized(1281)), "lan").Payload[4:]), 1280)
	}
}

func TestAnMTUAboveTheUnderlayMeansFragments(t *testing.T) {
	each(t, func(r *rig) {
		sent := r.longest()
		r.Run("set interface mtu 1500 t")
		r.wantPieces(r.outbound(1).Sized(1500), 1500)
		r.Send("wan", r.tooBig(sent, 1400))
		r.wantPieces(r.outbound(1).Sized(1500), 1400)
	})
}

func TestOuterFragmentsAreReassembled(t *testing.T) {
	for _, policy := range []string{"", "firewall add permit from t to lan"} {
		each(t, func(r *rig) {
			r.Run(policy)
			frame := r.inbound(1).Sized(1400)
			whole := r.decode(r.wrap(frame))
			piece := func(from, to int) []byte {
				return packets.AsFragment(r.fromPeer(0).Frame(whole.Proto, gopacket.Payload(whole.Payload[from:to])), from, to < len(whole.Payload))
			}
			r.wantPayload(r.in(piece(800, len(whole.Payload)), piece(0, 800)), frame)
		})
	}
}
