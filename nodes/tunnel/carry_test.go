package tunnel_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"weft/nodes/iface"
	"weft/test/kit"
	"weft/test/packets"
)

func TestPacketsGoInAndComeOut(t *testing.T) {
	each(t, func(r *rig) {
		for _, length := range []int{48, 61, 1500 - r.overhead()} {
			request, reply := r.outbound(1000).Sized(length), r.inbound(1000).Sized(length)
			outer, inner := r.out(request)
			r.wantPayload(inner, request)
			equal(r.t, "outer length", len(outer.Datagram), length+r.overhead())
			r.wantPayload(r.in(r.wrap(reply)), reply)
		}
		counted := kit.Rows[struct {
			Rx int `json:"rx_packets"`
			Tx int `json:"tx_packets"`
		}](r.Router, "show interface t")
		equal(r.t, "counters", fmt.Sprint(counted), "[{3 3}]")

		own := map[bool]string{false: "192.168.0.1", true: "2001:db8:8::1"}[r.inner.Six]
		sent := r.Send("wan", r.wrap(packets.Between(r.remote, own).ToMAC(tunnelMAC).Echo(1)))
		equal(r.t, "who answers a ping", r.decode(r.unwrap(kit.Only(r.t, sent, "wan"))).Src.String(), own)
		r.WantDrops(nil)
	})
}

func TestECN(t *testing.T) {
	const dropped = 9
	// Figure 4 of RFC 6040, by inner and then by outer field: Not-ECT, ECT(1), ECT(0), CE.
	outcomes := [4][4]byte{{0, 0, 0, dropped}, {1, 1, 1, 3}, {2, 1, 2, 3}, {3, 3, 3, 3}}
	each(t, func(r *rig) {
		for inner := range byte(4) {
			outer, _ := r.out(withClass(r.outbound(1).UDP(nil), 46<<2|inner))
			equal(r.t, "outer class", classOf(outer), 46<<2|inner)
			for mark, want := range outcomes[inner] {
				frame := withClass(r.wrap(withClass(r.inbound(1).UDP(nil), 46<<2|inner)), 10<<2|byte(mark))
				if want == dropped {
					r.WantDropped("wan", frame, "congestion mark on a packet without ECN")
				} else {
					equal(r.t, fmt.Sprint("class of ", inner, " in ", mark), classOf(r.in(frame)), 46<<2|want)
				}
			}
		}
	})
}

func TestPacketsOfNoTunnelAreTheRouters(t *testing.T) {
	each(t, func(r *rig) {
		frame, stranger := r.inbound(1).UDP(nil), r.fromPeer(1)
		stranger.Src = packets.Between(withPort(r.outer.Gateway, 1), r.outer.Wan).Src
		for _, packet := range [][]byte{r.wrapAs(r.fromPeer(1), id+1, frame), r.wrapAs(stranger, id, frame)} {
			kit.Only(r.t, r.Send("wan", packet), "wan")
			r.WantDrops(map[string]uint64{map[string]string{"vxlan": "closed port", "gre": "unknown protocol"}[r.kind]: 1})
		}
		r.Run("set interface state t down")
		r.WantDropped("wan", r.wrap(frame), "interface is down")
	})
}

func TestVXLANChecksums(t *testing.T) {
	for _, f := range kit.Families() {
		r := start(t, "vxlan", f, f, kit.Options{})
		at := map[bool]int{false: 26, true: 46}[f.Six]
		sound := r.wrap(r.inbound(1).UDP(nil))
		r.WantDropped("wan", packets.Patched(sound, at, sound[14+at]^1), "bad tunnel checksum")
		r.WantDropped("wan", r.fromPeer(1).UDP(slices.Concat([]byte{0, 0, 0, 0, 0, 0, id, 0}, r.inbound(1).UDP(nil))), "malformed tunnel header")
		r.WantDropped("wan", r.wrap(make([]byte, 13)), "malformed tunnel header")
		if f.Six {
			r.WantDropped("wan", packets.Patched(sound, at, 0, 0), "bad tunnel checksum")
			r.Run("delete interface t\n" + strings.TrimSpace(create("vxlan", f.Wan, f.Far, id, "t")) + " zero-checksum\n" + overlay)
		}
		r.in(packets.Patched(sound, at, 0, 0))
		equal(t, "checksum sent", binary.BigEndian.Uint16(r.Send("lan", r.outbound(1).UDP(nil))[0].Bytes[14+at:]), 0)
	}
}

// Linux leaves the inner checksum to the device, and sums the outer as it will be afterwards.
func TestUnfinishedInnerChecksums(t *testing.T) {
	each(t, func(r *rig) {
		r.Alter("wan", func(i *iface.Info) { i.PartialChecksums = true })
		frame := r.inbound(1).Sized(100)
		p, packet := r.decode(frame), r.wrap(frame)
		binary.BigEndian.PutUint16(packet[len(packet)-len(p.Payload)+6:], ^packets.Checksum(p.PseudoHeader()))
		r.wantPayload(r.in(packet), frame)
	})
}

func TestGREHeaders(t *testing.T) {
	r := four(t, "gre")
	r.Run("create gre tunnel src 198.18.0.1 dst 203.0.113.9 name plain\nset interface state plain up")
	frame := r.inbound(1).Sized(61)
	packet := func(h layers.GRE) []byte {
		h.Protocol = layers.EthernetTypeIPv4
		return r.fromPeer(0).Frame(layers.IPProtocolGRE, &h, gopacket.Payload(frame[14:]))
	}
	for flags := range 8 {
		r.wantPayload(r.in(packet(layers.GRE{ChecksumPresent: flags&1 != 0, KeyPresent: flags&2 != 0, SeqPresent: flags&4 != 0, Key: id, Seq: 5})), frame)
	}
	equal(t, "packets without a key", kit.Rows[struct {
		N int `json:"rx_packets"`
	}](r.Router, "show interface plain")[0].N, 4)
	r.WantDropped("wan", packets.Patched(packet(layers.GRE{ChecksumPresent: true}), 40, 0xee), "bad tunnel checksum")
	r.WantDropped("wan", packets.Patched(packet(layers.GRE{}), 22, 0x65, 0x58), "tunnel carries only IP")
	for _, other := range []layers.GRE{{Version: 1}, {KeyPresent: true, Key: 0}, {StrictSourceRoute: true}} {
		r.Send("wan", packet(other))
		r.WantDrops(map[string]uint64{"unknown protocol": 1})
	}
}

func TestOnlyVXLANAsksForNeighbors(t *testing.T) {
	for kind, etherType := range map[string]layers.EthernetType{"vxlan": layers.EthernetTypeARP, "gre": layers.EthernetTypeIPv4} {
		f := kit.Families()[0]
		r := start(t, kind, f, f, kit.Options{Wired: true})
		r.Run("set ip neighbor wan 198.18.0.2 02:00:00:00:00:04")
		outer := kit.Only(t, r.Send("lan", r.outbound(1).UDP(nil)), "wan")
		equal(t, "outer MACs", outer.SrcMAC+" "+outer.DstMAC, kit.WanMAC+" 02:00:00:00:00:04")
		equal(t, "what is sent first", layers.EthernetType(binary.BigEndian.Uint16(r.unwrap(outer)[12:])), etherType)
	}
}

func TestFlowsKeepTheirPortAndPathAndAreSpread(t *testing.T) {
	each(t, func(r *rig) {
		second := map[bool]string{false: "198.18.0.3", true: "2001:db8:2::3"}[r.outer.Six]
		r.Run("ip route add " + r.outer.Default + " via " + second + " wan")
		var frames [][]byte
		for i := range 400 {
			frames = append(frames, r.outbound(1000+i%200).Sized(60+i))
		}
		ports, paths, sent := map[uint16]bool{}, map[string]int{}, kit.Decoded(r.t, r.Send("lan", frames...), "wan")
		for i, p := range sent[:200] {
			equal(r.t, "the way of a flow's second packet", sent[i+200].DstMAC+string(sent[i+200].Payload[:2]), p.DstMAC+string(p.Payload[:2]))
			ports[binary.BigEndian.Uint16(p.Payload)] = true
			paths[p.DstMAC]++
		}
		if r.kind == "vxlan" && (len(ports) < 190 || ports[0]) || len(paths) != 2 || paths[sent[0].DstMAC] < 70 || paths[sent[0].DstMAC] > 130 {
			r.t.Errorf("200 flows have %d ports, and paths %v", len(ports), paths)
		}
	})
}

func TestThousandsOfTunnels(t *testing.T) {
	for _, f := range kit.Families() {
		r := start(t, "vxlan", f, kit.Families()[0], kit.Options{})
		var config strings.Builder
		var frames [][]byte
		for i := range 3000 {
			peer := map[bool]string{false: "203.0.113.", true: "2001:db8:9::"}[f.Six] + fmt.Sprint(10+i%100)
			fmt.Fprintf(&config, "%sset interface state t%d up\n", create("vxlan", f.Wan, peer, i/100, fmt.Sprint("t", i)), i)
			packet := r.wrapAs(packets.Between(withPort(peer, 1), withPort(f.Wan, 4789)), uint32(i/100), r.inbound(1).Sized(46+i%1000))
			if !f.Six {
				packet = packets.Patched(packet, 26, 0, 0)
			}
			frames = append(frames, packet)
		}
		r.Run(config.String())
		equal(t, "packets through", len(r.Send("wan", frames...)), len(frames))
		for i, row := range kit.Rows[struct {
			Bytes int `json:"rx_bytes"`
		}](r.Router, "show interface")[3:] {
			equal(t, fmt.Sprint("bytes of t", i), row.Bytes, 60+i%1000)
		}
	}
}
