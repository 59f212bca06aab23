package mixed

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"weft/nodes/iface"
	"weft/test/kit"
	"weft/test/packets"
)

const base = kit.Routing + `create interface af_xdp host-if eth3 name east
create interface af_xdp host-if eth4 name west
create host-interface name eth5 as south
set interface state east up
set interface state west up
set interface state south up
ip table add 1
policer add name all rate 1gbit
policer add name each rate 1gbit per subscriber
`

// In a change, {a|b} is either, and {i} is any interface. Many are refused, which must change nothing.
const changes = `create sub-interfaces {i} {100|200} {|dot1ad|dot1q 100 inner-dot1q 200}
create sub-interfaces {lan|wan|east} {100|200}
create loopback interface
create vxlan tunnel src {198.18.0.1|10.0.0.1|10.1.0.1} dst {198.18.0.2|203.0.113.9|10.0.0.5|10.1.0.5} vni 1 {||encap-vrf-id 1}
create vxlan tunnel src 2001:db8:2::1 dst 2001:db8:9::9 vni 1 {|zero-checksum}
create gre tunnel src {198.18.0.1|10.0.0.1|10.1.0.1} dst {198.18.0.2|203.0.113.9|10.0.0.5|10.1.0.5} {||outer-table-id 1}
create gre tunnel src 2001:db8:2::1 dst 2001:db8:9::9
create tap host-if {tap0|tap1}
delete interface {i}
set interface state {i} {up|up|down}
set interface mtu {576|1280|1400|9000|default} {i}
set interface mac address {i} {02:00:00:00:00:01|02:00:00:00:00:07|default}
set interface mode {i} {routed|routed|monitor}
set interface ip address {i} {10.0.0.1/24|10.1.0.1/24|10.2.0.1/24|2001:db8:3::1/64}
set interface ip address {i} {10.1.0.1/24|10.2.0.1/24}
set interface ip table {i} {0|1|2}
ip table {add|add|del} {1|2}
ip route {add|add|add|del} {0.0.0.0/0|203.0.113.0/24|10.0.0.0/8} table {0|0|1|2} via {{i}|{198.18.0.2|10.0.0.5|10.1.0.5} {|{i}} {|weight 3}|lookup-in-table {0|1}|drop|reject}
ip route add {0.0.0.0/0|203.0.113.0/24|::/0|2001:db8:9::/48} table {0|0|1} via {{i}|fe80::2 {i}|2001:db8:2::2|lookup-in-table {0|1}}
set ip neighbor {i} {10.0.0.5|10.1.0.5|198.18.0.2} 02:00:00:00:00:55
set urpf {strict|loose|off} {i}
set interface l2 bridge {i} {1|1|2} {||shg 1|bvi}
set interface l2 bridge {east|west|south|vxlan0} 1
set interface l2 bridge loop0 1 bvi
set interface l2 xconnect {i} {i}
set interface l3 {i}
delete bridge-domain {1|2}
l2fib add 02:00:00:00:00:{99|07} 1 {filter|{i}}
lcp {create {i} host-if {host0|host1|tap0}|delete {i}}
share add {i} {host|vlan 300|proto tcp dport 22}
policer {input|output} {||unapply} name {all|each} {i}
policer del name {all|each}
shaper {set {i} rate {1mbit|1gbit}|set {i} rate 10mbit|del {i}}
set interface nat44 in {i} out wan
set interface nat44 {in|out} {i}
nat44 add {interface address {wan|{i}}|address 192.0.2.1}
nat44 add static mapping udp local {10.0.0.5|10.1.0.5} 53 external {wan|192.0.2.1} {53|4789} table {0|1}
firewall add {permit|permit|deny|reject} {|from {i}} {|to {i}|to local} {|proto udp} {|stateless}
firewall add permit {|police all|police each}`

type generator struct {
	*rand.Rand
	router *kit.Router
}

func oneOf[T any](g generator, all ...T) T { return all[g.IntN(len(all))] }

func (g generator) change() string {
	line, innermost := oneOf(g, strings.Split(changes, "\n")...), regexp.MustCompile(`\{[^{}]*\}`)
	for innermost.MatchString(line) {
		line = innermost.ReplaceAllStringFunc(line, func(choice string) string {
			if all := iface.All(g.router.Running().Config); choice == "{i}" && len(all) > 0 {
				return oneOf(g, all...).Name
			}
			return oneOf(g, strings.Split(strings.Trim(choice, "{}"), "|")...)
		})
	}
	return strings.Join(strings.Fields(line), " ")
}

// traffic returns frames for the devices, of which some are damaged.
func (g generator) traffic(count int) (frames []kit.Frame) {
	devices := slices.DeleteFunc(slices.Clone(iface.All(g.router.Running().Config)), (*iface.Interface).Virtual)
	for len(devices) > 0 && len(frames) < count {
		frames = append(frames, kit.Frame{Interface: oneOf(g, devices...).Name, Bytes: g.frame(2)})
	}
	return frames
}

func (g generator) frame(depth int) (frame []byte) {
	six := g.IntN(4) == 0
	p := packets.Between(g.endpoint(six), g.endpoint(six)).WithTTL(oneOf[uint8](g, 1, 2, 64, 64, 64))
	switch p.DontFragment = g.IntN(2) == 0; g.IntN(8 + 2*depth) {
	case 0:
		frame = p.Echo(1)
	case 1:
		frame = p.TCP(packets.Segment{Flags: oneOf(g, "S", "S", "SA", "R")})
	case 2:
		frame = p.Unreachable(p.Reversed().UDP(nil))
	case 3:
		frame = packets.Host{Addr: p.Src.Addr(), MAC: packets.MAC("02:00:00:00:00:99")}.Ask(p.Dst.Addr())
	case 4:
		frame = packets.AsFragment(p.Sized(128), oneOf(g, 0, 104), g.IntN(2) == 0)
	case 5, 6, 7:
		frame = p.ToMAC(oneOf(g, kit.LanMAC, kit.LanMAC, kit.WanMAC, "ff:ff:ff:ff:ff:ff")).Sized(oneOf(g, 64, 64, 1400, 1500, 1760, 4000))
	default:
		frame = g.tunnelled(g.frame(depth - 1))
	}
	if g.IntN(4) == 0 {
		frame = packets.WithTags(frame, oneOf(g, []uint32{0x8100_0064}, []uint32{0x8100_00c8}, []uint32{0x88a8_0064}, []uint32{0x8100_0000}, []uint32{0x8100_0064, 0x8100_00c8})...)
	}
	if g.IntN(5) == 0 {
		return packets.Damaged(g.Rand, frame)
	}
	return frame
}

func (g generator) endpoint(six bool) string {
	port := oneOf(g, ":53", ":4789", ":40000")
	if six {
		return "[" + oneOf(g, "2001:db8:1::1", "2001:db8:1::5", "2001:db8:2::1", "2001:db8:3::5", "2001:db8:9::9", "fe80::2") + "]" + port
	}
	return oneOf(g, "10.0.0.1", "10.0.0.5", "10.0.0.5", "10.0.0.255", "10.1.0.5", "10.2.0.5", "192.0.2.1", "198.18.0.1", "203.0.113.9", "203.0.113.9") + port
}

func (g generator) tunnelled(inner []byte) []byte {
	ends := oneOf(g, [2]string{"198.18.0.2", "198.18.0.1"}, [2]string{"203.0.113.9", "198.18.0.1"}, [2]string{"10.0.0.5", "10.0.0.1"},
		[2]string{"10.1.0.5", "10.1.0.1"}, [2]string{"[2001:db8:9::9]", "[2001:db8:2::1]"})
	outer := packets.Between(ends[0]+":50000", ends[1]+":4789")
	if len(inner) < 14 || g.IntN(2) == 0 {
		return outer.UDP(slices.Concat([]byte{8, 0, 0, 0, 0, 0, 1, 0}, inner))
	}
	return outer.Frame(layers.IPProtocolGRE, gopacket.Payload(slices.Concat([]byte{0, 0}, inner[12:])))
}
