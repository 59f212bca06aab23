package nat_test

import (
	"bytes"
	"fmt"
	"net/netip"
	"testing"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

func TestMasquerade(t *testing.T) {
	eachProtocol(t, masquerade, func(b *box, p protocol) {
		sent := b.out(p.first(packets.Between(host, far)))
		equal(b.t, "source", sent.from().Addr().String(), wan)
		equal(b.t, "TTL", sent.Packet.TTL, 63)
		equal(b.t, "the answer's destination", b.in(p.answer(sent.back())).to().String(), host)
		equal(b.t, "flows", b.flows(), 1)
	})
}

func TestMappingIsEndpointIndependent(t *testing.T) {
	eachProtocol(t, fourInPool, func(b *box, p protocol) {
		first := b.out(p.first(packets.Between(host, far))).from()
		for i := range 20 {
			to := fmt.Sprintf("203.0.113.%d:%d", 20+i, 100+i)
			equal(b.t, "source towards "+to, b.out(p.first(packets.Between(host, to))).from(), first)
		}
	})
}

func TestPoolingIsPaired(t *testing.T) {
	oneAndTwoWorkers(t, "nat44 add address 192.0.2.1 - 192.0.2.2\nnat44 add address 198.51.100.7\n", func(b *box) {
		used := map[netip.Addr]bool{}
		for n := range 12 {
			address := b.out(syn(subscriber(n, 1), farther)).from().Addr()
			used[address] = true
			for _, s := range b.passAll("lan", "wan", fromPorts(n, 5000, 20)...) {
				equal(b.t, "the address of one subscriber", s.from().Addr(), address)
			}
		}
		equal(b.t, "addresses in use", len(used), 3)
	})
}

func TestPortsAreUniqueRandomAndKeepParity(t *testing.T) {
	oneAndTwoWorkers(t, masquerade, func(b *box) {
		taken, quarters, near, last := map[uint16]bool{}, [4]int{}, 0, 0
		for n := range 8 {
			for i, s := range b.passAll("lan", "wan", fromPorts(n, 900, 250)...) {
				port := s.from().Port()
				if taken[port] || port < 1024 || int(port)%2 != i%2 {
					b.t.Fatalf("inside port %d got port %d; taken before: %t", 900+i, port, taken[port])
				}
				if max(int(port)-last, last-int(port)) < 64 {
					near++
				}
				taken[port], last = true, int(port)
				quarters[port>>14]++
			}
		}
		if near > 40 || min(quarters[0], quarters[1], quarters[2], quarters[3]) < 350 {
			b.t.Errorf("%d ports are near the one before, and the quarters of the range have %v", near, quarters)
		}
	})
}

func TestTCPPortsAreNotShared(t *testing.T) {
	b, taken := simple(t, masquerade), map[uint16]bool{}
	for i := range 1500 { // enough for random ports to collide
		taken[b.out(syn(subscriber(i%100, 1000+i), fmt.Sprint("203.0.113.9:", 1+i))).from().Port()] = true
	}
	equal(t, "ports", len(taken), 1500)
}

func TestFilteringIsByAddressAndPort(t *testing.T) {
	b := simple(t, masquerade)
	mapped := b.out(udp(host, far)).from().String()
	b.WantDropped("wan", udp(farther, mapped), denied)
	b.WantDropped("wan", udp("203.0.113.9:54", mapped), denied)
	b.out(udp(host, farther))
	b.wantEnds(b.in(udp(farther, mapped)), farther, host)
}

func TestARuleMakesFilteringEndpointIndependent(t *testing.T) {
	for _, p := range protocols()[:2] {
		oneAndTwoWorkers(t, masquerade+openFilter, func(b *box) {
			mapped := b.out(p.first(packets.Between(host, far))).from().String()
			got := b.in(p.first(packets.Between(farther, mapped)))
			b.wantEnds(got, farther, host)
			b.wantEnds(b.out(p.answer(got.back())), mapped, farther)
		})
	}
}

func TestMappingsArePerProtocol(t *testing.T) {
	b := simple(t, masquerade+openFilter)
	datagram := b.out(udp(host, far)).from().String()
	b.WantDropped("wan", syn(far, datagram), denied)
	b.WantDropped("wan", udp(far, b.out(syn(host, far)).from().String()), denied)
}

func TestNothingUnaskedComesIn(t *testing.T) {
	b := simple(t, masquerade+fourInPool)
	b.out(udp(host, far))
	b.WantDropped("wan", udp(far, host), straight)
	b.WantDropped("wan", udp(far, "10.0.0.1:53"), straight)
	b.WantDropped("wan", udp(far, wan+":53"), denied)
	b.WantDropped("wan", udp(far, "192.0.2.9:53"), denied)
	b.Run(openFilter)
	b.WantDropped("wan", udp(far, host), straight)
}

func TestOutsideCannotPoseAsAnInsideHost(t *testing.T) {
	for _, rules := range []string{"", "firewall add permit\n", "firewall add permit stateless\n"} {
		oneAndTwoWorkers(t, masquerade+rules, func(b *box) {
			b.connect(host, far)
			b.out(udp(host, far))
			equal(b.t, "forged packets sent", len(b.Send("wan", udp(host, far), tcp(packets.Between(host, far), "R", 1, 0))), 0)
			b.Drops()
			b.WantDropped("wan", errorAbout(udp(far, host), farther, 3, 3), "would take an inside address out")
			equal(b.t, "established flows", len(kit.Rows[struct{}](b.Router, "show flows state established")), 1)
		})
	}
}

func TestOtherProtocolsAreRefused(t *testing.T) {
	gre := packets.Between(host, far).Frame(layers.IPProtocolGRE, gopacket.Payload(packets.Pattern(20)))
	b := simple(t, masquerade)
	b.refused("lan", gre, "unknown protocol", 3, 2)
	equal(t, "flows", b.flows(), 0)
}

func TestIPv6IsFilteredButNotTranslated(t *testing.T) {
	b, p := simple(t, masquerade), packets.Between("[2001:db8:1::5]:4000", "[2001:db8:9::9]:53")
	b.WantDropped("wan", p.Reversed().UDP(nil), denied)
	equal(t, "source", b.out(p.UDP(nil)).from(), p.Src)
	equal(t, "destination", b.in(p.Reversed().UDP(nil)).to(), p.Src)
}

func TestPayloadsAreLeftAlone(t *testing.T) {
	b, text := simple(t, masquerade), []byte("PORT 10,0,0,5,15,160\r\nVia: SIP/2.0/UDP 10.0.0.5:4000\r\n\x0a\x00\x00\x05")
	sip := b.out(packets.Between(host, "203.0.113.9:5060").UDP(text))
	b.connect(host, "203.0.113.9:21")
	ftp := b.out(packets.Between(host, "203.0.113.9:21").Frame(layers.IPProtocolTCP,
		&layers.TCP{SrcPort: 4000, DstPort: 21, Seq: 1, Ack: 1, ACK: true, Window: 1000}, gopacket.Payload(text)))
	if !bytes.Equal(sip.Payload[8:], text) || !bytes.Equal(ftp.Payload[20:], text) {
		t.Errorf("the payloads are %q and %q", sip.Payload[8:], ftp.Payload[20:])
	}
}

func TestAStatelessRuleExemptsNothing(t *testing.T) {
	b := simple(t, masquerade+"firewall add permit stateless\n")
	sent := b.out(udp(host, far))
	b.wantEnds(b.in(sent.back().UDP(nil)), far, host)
	b.WantDropped("lan", tcp(packets.Between(host, far), "A", 1, 1), "has no flow to be translated by")
}

const thirdLeg = `create interface af_xdp host-if eth3 name third
set interface ip address third 198.19.0.1/24
set interface state third up
ip route add 203.0.113.10/32 via 198.19.0.2 third
`

func TestRoutingAroundTheNAT(t *testing.T) {
	oneAndTwoWorkers(t, masquerade+thirdLeg, func(b *box) {
		b.wantEnds(b.passAll("lan", "third", udp(host, farther))[0], host, farther)
		b.wantEnds(b.passAll("third", "lan", udp(farther, host))[0], farther, host)
		b.wantEnds(b.passAll("third", "wan", udp(farther, far))[0], farther, far)
		b.Run("ip route del 203.0.113.10/32 via 198.19.0.2 third")
		equal(b.t, "the source once routed outside", b.out(udp(host, farther)).from().Addr().String(), wan)
	})
}

func TestEachUplinkUsesItsOwnAddress(t *testing.T) {
	oneAndTwoWorkers(t, masquerade+thirdLeg+"set interface nat44 out third\nnat44 add interface address third\n", func(b *box) {
		equal(b.t, "source", b.out(udp(host, far)).from().Addr().String(), wan)
		sent := b.passAll("lan", "third", udp(host, farther))[0]
		equal(b.t, "source", sent.from().Addr().String(), "198.19.0.1")
		b.wantEnds(b.passAll("third", "lan", sent.back().UDP(nil))[0], farther, host)
		b.Run("ip route del 203.0.113.10/32 via 198.19.0.2 third")
		equal(b.t, "source after failover", b.out(udp(host, farther)).from().Addr().String(), wan)
	})
}
