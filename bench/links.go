package bench

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"

	"weft/vector"
)

const linksUp = "set interface state lan up\nset interface state wan up\n"

// datagrams returns frames of many flows.
func datagrams(rng *rand.Rand, count int) []frame {
	return flows(rng, count, []flowKind{{udp, false}}).frames
}

// bridging has half of the stations on each side, and each on lan sends to one on wan.
func bridging(stations int) func(*rand.Rand) workload {
	return func(rng *rand.Rand) workload {
		w := workload{
			base: linksUp + "create bridge-domain 1\nset interface l2 bridge lan 1\nset interface l2 bridge wan 1\n", frames: datagrams(rng, stations/2),
			right: func(f *frame, out []byte) bool { return bytes.Equal(f.whole(), out) },
		}
		station := func() (m vector.MAC) { return vector.MACFromWord(rng.Uint64()<<8 | 2) }
		answers := slices.Clone(w.frames)
		for i := range w.frames {
			near, far := station(), station()
			w.frames[i].ethernet().Fill(far, near, vector.TypeIP4)
			answers[i].ethernet().Fill(near, far, vector.TypeIP4)
			answers[i].fromWan = true
		}
		w.handshakes = [][]frame{answers}
		return w
	}
}

const vxlanLen, vxlanPort, vni = 50, 4789, 7

// vxlanHeader returns the headers that bring a frame of the given length from one address to another.
func vxlanHeader(src, dst string, inner int) []byte {
	h := make([]byte, vxlanLen)
	(*vector.Ethernet)(h).Fill(mac(wanMAC), mac(gatewayMAC), vector.TypeIP4)
	segment := h[vector.EthernetLen+vector.IP4Len:]
	(*vector.IP4)(h[vector.EthernetLen:]).Fill(netip.MustParseAddr(src), netip.MustParseAddr(dst), vector.ProtoUDP, 64, 0, len(segment)+inner)
	binary.BigEndian.PutUint64(segment, 50000<<48|vxlanPort<<32|uint64(len(segment)+inner)<<16)
	binary.BigEndian.PutUint64(segment[vector.UDPLen:], 8<<56|vni<<8)
	return h
}

// tunnelling joins lan to a VXLAN tunnel that leads through the gateway.
func tunnelling(fromTunnel bool) func(*rand.Rand) workload {
	const own, far = "198.18.0.1", "203.0.113.9"
	join := func(tunnel string) string {
		return fmt.Sprintf("set interface state %[1]s up\nset interface l2 xconnect lan %[1]s\nset interface l2 xconnect %[1]s lan\n", tunnel)
	}
	create := fmt.Sprint("create vxlan tunnel src ", own, " dst ", far, " vni ", vni)
	return func(rng *rand.Rand) workload {
		w := workload{
			base:   linksUp + "set interface ip address wan " + own + "/24\nset ip neighbor wan 198.18.0.2 02:00:00:00:00:04 static\n",
			routes: "ip route add 0.0.0.0/0 via 198.18.0.2 wan\n", frames: datagrams(rng, 10_000),
			weft: create + " name tunnel\n" + join("tunnel"), vpp: create + "\n" + join("vxlan_tunnel0"),
		}
		inner := int(w.frames[0].length)
		want := vxlanHeader(own, far, inner)
		w.right = func(f *frame, out []byte) bool {
			const addresses, srcPort, dstPort, checksum = 26, 34, 36, 40
			return len(out) == vxlanLen+inner && bytes.Equal(out[vxlanLen:], f.whole()) && *(*vector.Ethernet)(out).Dst() == mac(gatewayMAC) &&
				(*vector.IP4)(out[vector.EthernetLen:]).Sum().Valid() && bytes.Equal(out[addresses:srcPort], want[addresses:srcPort]) &&
				bytes.Equal(out[dstPort:checksum], want[dstPort:checksum]) && bytes.Equal(out[checksum+2:vxlanLen], want[checksum+2:])
		}
		if fromTunnel {
			w.outer, w.right = vxlanHeader(far, own, inner), func(f *frame, out []byte) bool { return bytes.Equal(f.whole(), out) }
			for i := range w.frames {
				w.frames[i].fromWan = true
			}
		}
		return w
	}
}

// multipath gives each route a path by each of some gateways.
func multipath(routes, gateways int) func(*rand.Rand) workload {
	return func(rng *rand.Rand) (w workload) {
		table := internetTable(rng, routes, false)
		var commands strings.Builder
		for g := range gateways {
			fmt.Fprintf(&commands, "set ip neighbor wan 198.18.0.%d %v static\n", 10+g, mac(byte(10+g)))
			for _, p := range table {
				fmt.Fprintf(&commands, "ip route add %v via 198.18.0.%d wan\n", p, 10+g)
			}
		}
		for range 10_000 {
			src := netip.AddrPortFrom(vector.Addr4(hostNetwork|between(rng, 256, 65536)), uint16(between(rng, 1024, 65536)))
			w.frames = append(w.frames, newFrame(udp, src, netip.AddrPortFrom(within(rng, table[rng.IntN(routes)]), 2000)))
		}
		w.routes, w.right = commands.String(), func(f *frame, out []byte) bool {
			to := (*vector.Ethernet)(out).Dst()
			known := int(to[5]-10) < gateways
			*to = mac(gatewayMAC)
			return known && f.forwarded(out, false)
		}
		return w
	}
}

// vlans routes from any of some sub-interfaces of lan to any of as many of wan.
func vlans(count int) func(*rand.Rand) workload {
	const tagAt, tagLen = 12, 4
	return func(rng *rand.Rand) (w workload) {
		var commands strings.Builder
		for id := 1; id <= count; id++ {
			for side, name := range []string{"lan", "wan"} {
				fmt.Fprintf(&commands, "create sub-interfaces %[1]s %[2]d\nset interface state %[1]s.%[2]d up\nset interface ip address %[1]s.%[2]d 172.%[3]d.%[2]d.1/24\n", name, id, 16+side)
			}
			fmt.Fprintf(&commands, "set ip neighbor wan.%[1]d 172.17.%[1]d.2 %[2]v static\nip route add 100.%[1]d.0.0/16 via 172.17.%[1]d.2 wan.%[1]d\n", id, mac(gatewayMAC))
		}
		for range 10_000 {
			from, to := between(rng, 1, uint32(count)+1), between(rng, 1, uint32(count)+1)
			f := newFrame(udp, netip.AddrPortFrom(vector.Addr4(172<<24|16<<16|from<<8|2), 1000), netip.AddrPortFrom(vector.Addr4(100<<24|to<<16|rng.Uint32N(65536)), 2000))
			copy(f.bytes[tagAt+tagLen:], f.bytes[tagAt:f.length])
			binary.BigEndian.PutUint32(f.bytes[tagAt:], vector.TypeVLAN<<16|from)
			f.length += tagLen
			w.frames = append(w.frames, f)
		}
		w.routes, w.right = commands.String(), func(f *frame, out []byte) bool {
			bare, tag := *f, binary.BigEndian.Uint32(out[tagAt:])
			copy(bare.bytes[tagAt:], f.bytes[tagAt+tagLen:])
			bare.length -= tagLen
			copy(out[tagLen:], out[:tagAt])
			return tag == vector.TypeVLAN<<16|uint32(bare.bytes[vector.EthernetLen+vector.IP4Dst+1]) && bare.forwarded(out[tagLen:], false)
		}
		return w
	}
}

// with adds commands that only weft has.
func with(commands string, base func(*rand.Rand) workload) func(*rand.Rand) workload {
	return func(rng *rand.Rand) workload {
		w := base(rng)
		w.weft, w.weftOnly = w.weft+commands, true
		return w
	}
}
