package bench

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"

	"weft/vector"
)

// base is the router that every scenario starts from.
const base = `
create interface af_xdp host-if eth1 name lan
create interface af_xdp host-if eth0 name wan
set interface mac address lan 02:00:00:00:00:01
set interface mac address wan 02:00:00:00:00:02
set interface ip address lan 10.0.0.1/8
set interface ip address wan 198.18.0.1/24
set interface ip address lan 2001:db8:1::1/64
set interface ip address wan 2001:db8:2::1/64
set ip neighbor wan 198.18.0.2 02:00:00:00:00:04 static
set ip neighbor wan 2001:db8:2::2 02:00:00:00:00:04 static
set interface state lan up
set interface state wan up
`

const defaultRoute = "ip route add 0.0.0.0/0 via 198.18.0.2 wan\n"

func mac(last byte) vector.MAC { return vector.MAC{2, 0, 0, 0, 0, last} }

// The last bytes of the MACs in base, and of the sending host's.
const lanMAC, wanMAC, hostMAC, gatewayMAC = 1, 2, 3, 4

// frame is a packet of the least size: 60 bytes for IPv4, and 62 for IPv6.
type frame struct {
	bytes  [62]byte
	length uint16
}

// workload is commands to add to base, and frames that must all come in by lan and leave by wan.
type workload struct {
	commands string
	frames   []frame
	nat      bool // their sources must come out translated
	flows    int  // that the frames must open
}

// minFrames keeps a small table from being hit in an order that the CPU could learn.
const minFrames = 4096

func udpFrame(src, dst netip.AddrPort) (f frame) {
	const ttl = 64
	headerLen, payload, etherType := vector.IP4Len, 18, uint16(vector.TypeIP4)
	if dst.Addr().Is6() {
		headerLen, payload, etherType = vector.IP6Len, 0, vector.TypeIP6
	}
	f.length = uint16(vector.EthernetLen + headerLen + vector.UDPLen + payload)
	(*vector.Ethernet)(f.bytes[:]).Fill(mac(lanMAC), mac(hostMAC), etherType)
	packet := f.bytes[vector.EthernetLen:f.length]
	segment := packet[headerLen:]
	if dst.Addr().Is6() {
		(*vector.IP6)(packet).Fill(src.Addr(), dst.Addr(), vector.ProtoUDP, ttl, len(segment))
	} else {
		(*vector.IP4)(packet).Fill(src.Addr(), dst.Addr(), vector.ProtoUDP, ttl, 0, len(segment))
	}
	binary.BigEndian.PutUint16(segment, src.Port())
	binary.BigEndian.PutUint16(segment[2:], dst.Port())
	binary.BigEndian.PutUint16(segment[4:], uint16(len(segment)))
	vector.PseudoHeader(packet, vector.ProtoUDP, len(segment)).Seal(segment, vector.UDPChecksum)
	if sum := segment[vector.UDPChecksum:]; sum[0]|sum[1] == 0 { // that would mean none
		sum[0], sum[1] = 0xff, 0xff
	}
	return f
}

func between(rng *rand.Rand, low, high uint32) uint32 { return low + rng.Uint32N(high-low) }

// within returns a random address of a prefix.
func within(rng *rand.Rand, p netip.Prefix) netip.Addr {
	bytes := p.Addr().AsSlice()
	for i := range bytes {
		bytes[i] |= byte(rng.Uint32()) & (0xff >> min(max(p.Bits()-8*i, 0), 8))
	}
	addr, _ := netip.AddrFromSlice(bytes)
	return addr
}

// share is how many prefixes in a thousand have a length, roughly as on the Internet.
type share struct{ length, perMille int }

// internetTable returns distinct prefixes, in order.
func internetTable(rng *rand.Rand, count int, six bool) []netip.Prefix {
	shares := []share{{16, 15}, {17, 10}, {18, 15}, {19, 25}, {20, 45}, {21, 55}, {22, 115}, {23, 105}, {24, 615}}
	address := func() netip.Addr { return vector.Addr4(between(rng, 11<<24, 198<<24)) }
	if six {
		shares = []share{{29, 30}, {32, 120}, {36, 40}, {40, 100}, {44, 110}, {46, 30}, {47, 40}, {48, 530}}
		blocks := make([]netip.Prefix, 30000)
		for i := range blocks {
			var start [16]byte
			binary.BigEndian.PutUint32(start[:], between(rng, 0x24000000, 0x2c100000))
			blocks[i] = netip.PrefixFrom(netip.AddrFrom16(start), 32)
		}
		address = func() netip.Addr { return within(rng, blocks[rng.IntN(len(blocks))]) }
	}
	var lengths []int
	for _, s := range shares {
		lengths = append(lengths, slices.Repeat([]int{s.length}, s.perMille)...)
	}
	var table []netip.Prefix
	for len(table) < count {
		for len(table) < count {
			if a := address(); a.IsGlobalUnicast() {
				table = append(table, netip.PrefixFrom(a, lengths[rng.IntN(len(lengths))]).Masked())
			}
		}
		slices.SortFunc(table, netip.Prefix.Compare)
		table = slices.Compact(table)
	}
	return table
}

func routing(routes int, six bool) func(*rand.Rand) workload {
	gateway, src := "198.18.0.2", netip.MustParseAddrPort("10.0.0.2:1000")
	if six {
		gateway, src = "2001:db8:2::2", netip.MustParseAddrPort("[2001:db8:1::2]:1000")
	}
	return func(rng *rand.Rand) (w workload) {
		table := internetTable(rng, routes, six)
		var commands strings.Builder
		for _, p := range table {
			fmt.Fprintln(&commands, "ip route add", p, "via", gateway, "wan")
		}
		for range max(routes, minFrames) {
			w.frames = append(w.frames, udpFrame(src, netip.AddrPortFrom(within(rng, table[rng.IntN(routes)]), 2000)))
		}
		w.commands = commands.String()
		return w
	}
}

func accessList(rules int) func(*rand.Rand) workload {
	return func(rng *rand.Rand) (w workload) {
		pick := func(choices ...int) int { return choices[rng.IntN(len(choices))] }
		var commands strings.Builder
		for range rules {
			src, dst, port := vector.Addr4(between(rng, 10<<24, 11<<24)), vector.Addr4(between(rng, 11<<24, 127<<24)), int(between(rng, 1, 60000))
			fmt.Fprintf(&commands, "firewall add permit from lan proto udp src %v dst %v dport %d-%d stateless\n",
				netip.PrefixFrom(src, pick(16, 20, 24, 28, 32)).Masked(), netip.PrefixFrom(dst, pick(16, 20, 24, 32)).Masked(),
				port, port+pick(0, 0, 0, 100))
			for range max(8, minFrames/rules) {
				w.frames = append(w.frames, udpFrame(netip.AddrPortFrom(src, uint16(between(rng, 1024, 65536))), netip.AddrPortFrom(dst, uint16(port))))
			}
		}
		w.commands = defaultRoute + commands.String()
		return w
	}
}

func flows(count int, commands string) func(*rand.Rand) workload {
	return func(rng *rand.Rand) workload {
		w := workload{commands: defaultRoute + commands, flows: count}
		for range count {
			src := netip.AddrPortFrom(vector.Addr4(between(rng, 10<<24|256, 10<<24|65536)), uint16(between(rng, 1024, 65536)))
			w.frames = append(w.frames, udpFrame(src, netip.AddrPortFrom(vector.Addr4(between(rng, 11<<24, 127<<24)), 443)))
		}
		return w
	}
}

func translated(plain func(*rand.Rand) workload) func(*rand.Rand) workload {
	return func(rng *rand.Rand) workload {
		w := plain(rng)
		w.nat = true
		return w
	}
}

func blocklist(members int) func(*rand.Rand) workload {
	return func(rng *rand.Rand) (w workload) {
		var commands strings.Builder
		table := internetTable(rng, members, false)
		for _, p := range table { // the first half of a network is listed, and the second is sent to
			fmt.Fprintln(&commands, "firewall set add blocked", netip.PrefixFrom(p.Addr(), 25))
		}
		for range members {
			dst := vector.Addr4(vector.Number4(table[rng.IntN(members)].Addr()) | between(rng, 128, 255))
			w.frames = append(w.frames, udpFrame(netip.MustParseAddrPort("10.0.0.2:1000"), netip.AddrPortFrom(dst, 2000)))
		}
		w.commands = defaultRoute + commands.String() + "firewall default forward permit\nfirewall add deny dst set blocked stateless\n"
		return w
	}
}
