package bench

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"

	"weft/vector"
)

// base is the router that every scenario starts from, once it has its interfaces. VPP takes it too.
const base = `
set interface ip address lan 10.0.0.1/8
set interface ip address wan 198.18.0.1/24
set interface ip address lan 2001:db8:1::1/48
set interface ip address wan 2001:db8:2::1/64
set ip neighbor lan 10.0.0.2 02:00:00:00:00:03 static
set ip neighbor lan 2001:db8:1::2 02:00:00:00:00:03 static
set ip neighbor wan 198.18.0.2 02:00:00:00:00:04 static
set ip neighbor wan 2001:db8:2::2 02:00:00:00:00:04 static
set interface state lan up
set interface state wan up
`

// fewRoutes sends everything to the gateway, but for the hosts behind a router on lan.
const fewRoutes = `ip route add 0.0.0.0/0 via 198.18.0.2 wan
ip route add ::/0 via 2001:db8:2::2 wan
ip route add 10.1.0.0/16 via 10.0.0.2 lan
ip route add 2001:db8:1:1::/64 via 2001:db8:1::2 lan
`

// The /16 networks of the inside hosts, and of the NAT's pool.
const hostNetwork, poolNetwork uint32 = 10<<24 | 1<<16, 198<<24 | 19<<16

// workload is commands to add to base, and frames that must all come in by one side and leave by the other.
type workload struct {
	base       string // in place of the usual one
	routes     string // in words that both take
	weft, vpp  string
	weftOnly   bool
	handshakes [][]frame // each is sent once, before the frames
	frames     []frame
	outer      []byte // headers that every frame comes within
	// right, if set, says whether a frame came out as it should, which otherwise means routed.
	right func(f *frame, out []byte) bool

	flows      int  // that the frames must open
	translated bool // they must come out translated
	denied     bool // they must all be dropped
	replies    bool // it is the replies to them that are timed
}

// minFrames keeps a small table from being hit in an order that the CPU could learn.
const minFrames = 4096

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
			w.frames = append(w.frames, newFrame(udp, src, netip.AddrPortFrom(within(rng, table[rng.IntN(routes)]), 2000)))
		}
		w.routes, w.weftOnly = commands.String(), routes > 2_000_000 // VPP's heap would not hold them
		return w
	}
}

func farHost(rng *rand.Rand) netip.Addr { return vector.Addr4(between(rng, 11<<24, 127<<24)) }

const applyACL = "\nset acl-plugin interface lan input acl 0\n"

func accessList(rules int, action string) func(*rand.Rand) workload {
	return func(rng *rand.Rand) workload {
		pick := func(choices ...int) int { return choices[rng.IntN(len(choices))] }
		w := workload{routes: fewRoutes, denied: action == "deny"}
		var ours, theirs []string
		for range rules {
			src, dst, port := vector.Addr4(between(rng, 10<<24, 11<<24)), farHost(rng), int(between(rng, 1, 60000))
			match := fmt.Sprintf("src %v dst %v proto 17 dport %d-%d", netip.PrefixFrom(src, pick(16, 20, 24, 28, 32)).Masked(),
				netip.PrefixFrom(dst, pick(16, 20, 24, 32)).Masked(), port, port+pick(0, 0, 0, 100))
			ours, theirs = append(ours, "firewall add "+action+" from lan "+match+" stateless\n"), append(theirs, action+" "+match)
			for range max(8, minFrames/rules) {
				w.frames = append(w.frames, newFrame(udp, netip.AddrPortFrom(src, uint16(between(rng, 1024, 65536))), netip.AddrPortFrom(dst, uint16(port))))
			}
		}
		w.weft, w.vpp = "firewall default forward deny\n"+strings.Join(ours, ""), "set acl-plugin acl "+strings.Join(theirs, ", ")+applyACL
		return w
	}
}

func blocklist(members int) func(*rand.Rand) workload {
	return func(rng *rand.Rand) workload {
		w := workload{routes: fewRoutes, weftOnly: true}
		var commands strings.Builder
		table := internetTable(rng, members, false)
		for _, p := range table { // the first half of a /24 is listed, and the second is sent to
			fmt.Fprintln(&commands, "firewall set add blocked", netip.PrefixFrom(p.Addr(), 25))
		}
		for range members {
			dst := vector.Addr4(vector.Number4(table[rng.IntN(members)].Addr()) | between(rng, 128, 255))
			w.frames = append(w.frames, newFrame(udp, netip.MustParseAddrPort("10.0.0.2:1000"), netip.AddrPortFrom(dst, 2000)))
		}
		w.weft = commands.String() + "firewall default forward permit\nfirewall add deny dst set blocked stateless\n"
		return w
	}
}

type flowKind struct {
	packets packetKind
	six     bool
}

// flows draws flows of the kinds in turn, from 65,000 hosts.
func flows(rng *rand.Rand, count int, kinds []flowKind) workload {
	w := workload{routes: fewRoutes, flows: count, weftOnly: count > 2_000_000}
	var syns, answers []frame
	for i := range count {
		kind, host := kinds[i%len(kinds)], between(rng, 256, 65536)
		src, dst := vector.Addr4(hostNetwork|host), farHost(rng)
		if kind.six {
			src = netip.AddrFrom16([16]byte{0x20, 1, 0xd, 0xb8, 0, 1, 0, 1, 14: byte(host >> 8), byte(host)})
			dst = within(rng, netip.MustParsePrefix("2400::/6"))
		}
		client, server := netip.AddrPortFrom(src, uint16(between(rng, 1024, 65536))), netip.AddrPortFrom(dst, 443)
		if w.frames = append(w.frames, newFrame(kind.packets, client, server)); kind.packets == tcp {
			syns, answers = append(syns, newFrame(syn, client, server)), append(answers, newFrame(synAck, server, client))
		}
	}
	if len(syns) > 0 {
		w.handshakes = [][]frame{syns, answers}
	}
	if w.weftOnly {
		w.weft = fmt.Sprintln("set conntrack limit", count)
	}
	return w
}

func firewall(count int, kinds []flowKind) func(*rand.Rand) workload {
	return func(rng *rand.Rand) workload {
		w := flows(rng, count, kinds)
		w.weft += "firewall add permit from lan src 10.0.0.0/8\nfirewall add permit from lan src 2001:db8:1::/48\n"
		w.vpp = "set acl-plugin acl permit+reflect src 10.0.0.0/8 dst 0.0.0.0/0, permit+reflect src 2001:db8:1::/48 dst ::/0" + applyACL
		if w.handshakes != nil { // VPP sees the answers only where a list would stop them
			w.vpp += "set acl-plugin acl deny src 0.0.0.0/0 dst 0.0.0.0/0, deny src ::/0 dst ::/0\nset acl-plugin interface lan output acl 1\n"
		}
		return w
	}
}

func nat(count int, kinds []flowKind) func(*rand.Rand) workload {
	return func(rng *rand.Rand) workload {
		w := flows(rng, count, kinds)
		commands := fmt.Sprintf("nat44 add address 198.19.0.1 - 198.19.0.%d\nset interface nat44 in lan out wan\n", max(64, count/40_000))
		w.weft, w.vpp, w.translated = w.weft+commands, "nat44 plugin enable sessions 2000000\n"+commands, true
		return w
	}
}

func inbound(outbound func(*rand.Rand) workload) func(*rand.Rand) workload {
	return func(rng *rand.Rand) workload {
		w := outbound(rng)
		w.replies, w.weftOnly = true, true
		return w
	}
}

// common returns the commands that both take.
func (w *workload) common() string { return cmp.Or(w.base, base) + w.routes }
