package neighbor_test

import (
	"net/netip"
	"testing"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

const answerFlags = packets.Router | packets.Solicited | packets.Override

func TestQuestionIsAnsweredAndItsAskerLearned(t *testing.T) {
	onEachLan(t, func(l *lan) {
		want := l.router.Answer(l.host)
		if l.Six {
			want = l.router.Advertise(l.host, answerFlags, targetMAC(l.router))
		}
		l.wantFrames(l.Send("lan", l.host.Ask(l.router.Addr)), want)
		l.wantKnown(row{"lan", l.Host, hostMAC, "stale"})
		l.wantMAC(hostMAC)
	})
}

func TestOthersTalkIsNeitherAnsweredNorLearned(t *testing.T) {
	onEachLan(t, func(l *lan) {
		l.wantFrames(l.Send("lan",
			l.host.Ask(l.host.Addr.Next()), l.host.Ask(netip.MustParseAddr(l.Wan)), l.host.Announce(), l.host.Answer(l.router)))
		l.wantKnown()
		l.WantDrops(nil)
	})
}

func TestAddressIsDefendedAgainstAProbe(t *testing.T) {
	onEachLan(t, func(l *lan) {
		if l.Six {
			l.wantFrames(l.Send("lan", packets.HostAt("::", hostMAC).Solicit(packets.SolicitedNode(l.router.Addr), l.router.Addr)),
				l.router.Advertise(packets.HostAt("ff02::1", "33:33:00:00:00:01"), packets.Router|packets.Override, targetMAC(l.router)))
		} else {
			nobody := packets.HostAt("0.0.0.0", hostMAC)
			l.wantFrames(l.Send("lan", nobody.Ask(l.router.Addr)), l.router.Answer(nobody))
		}
		l.wantKnown()
	})
}

func TestClaimToOurAddressIsCounted(t *testing.T) {
	onEachLan(t, func(l *lan) {
		thief := packets.HostAt(l.Lan, otherMAC)
		l.WantDropped("lan", thief.Announce(), "another host claims our address")
		l.WantDropped("lan", thief.Ask(thief.Addr), "another host claims our address")
		l.wantKnown()
	})
}

func TestSolicitationOfTheLinkLocalAddress(t *testing.T) {
	l := newLan(t, kit.Families()[1], 1)
	router, host := packets.HostAt(kit.LanLinkLocal, kit.LanMAC), packets.HostAt("fe80::5", hostMAC)
	// The first is a check that we are still there, which need not carry a MAC.
	for _, question := range [][]byte{host.Solicit(router, router.Addr), host.Ask(router.Addr)} {
		l.wantFrames(l.Send("lan", question), router.Advertise(host, answerFlags, targetMAC(router)))
	}
}

func TestMalformedARP(t *testing.T) {
	l := newLan(t, kit.Families()[0], 1)
	ask := l.host.Ask(l.router.Addr)
	for name, frame := range map[string][]byte{
		"short":            ask[:14+27],
		"hardware":         packets.Patched(ask, 0, 0, 6),
		"protocol":         packets.Patched(ask, 2, 0x86, 0xdd),
		"hardware length":  packets.Patched(ask, 4, 8),
		"protocol length":  packets.Patched(ask, 5, 16),
		"operation 3":      packets.Patched(ask, 6, 0, 3),
		"operation 257":    packets.Patched(ask, 6, 1, 1),
		"group MAC":        packets.Patched(ask, 8, 1),
		"zero MAC":         packets.Patched(ask, 8, 0, 0, 0, 0, 0, 0),
		"multicast sender": packets.Patched(ask, 14, 224),
		"loopback sender":  packets.Patched(ask, 14, 127),
	} {
		t.Run(name, func(t *testing.T) {
			l := newLan(t, l.Family, 1)
			l.WantDropped("lan", frame, "malformed message")
			l.wantKnown()
		})
	}
}

func TestMalformedDiscovery(t *testing.T) {
	l := newLan(t, kit.Families()[1], 1)
	solicitation := func(code uint8, options ...byte) []byte {
		return l.ToRouter().WithTTL(255).ICMP(0, layers.CreateICMPv6TypeCode(135, code), append(append(make([]byte, 4), l.router.Addr.AsSlice()...), options...))
	}
	nobody, everybody := packets.HostAt("::", hostMAC), packets.HostAt("ff02::1", "33:33:00:00:00:01")
	kit.Only(t, l.Send("lan", solicitation(0, 99, 1, 0, 0, 0, 0, 0, 0)), "lan") // an unknown option is no fault
	for name, frame := range map[string][]byte{
		"routed solicitation":       packets.Patched(l.host.Ask(l.router.Addr), 7, 254),
		"routed advertisement":      packets.Patched(l.host.Answer(l.router), 7, 254),
		"short":                     l.ToRouter().WithTTL(255).Frame(layers.IPProtocolICMPv6, &layers.ICMPv6{TypeCode: 135 << 8}, gopacket.Payload(make([]byte, 19))),
		"code":                      solicitation(1),
		"option of length 0":        solicitation(0, 99, 0, 0, 0, 0, 0, 0, 0),
		"option beyond the end":     solicitation(0, 1, 2, 2, 0, 0, 0, 0, 5),
		"one byte of an option":     solicitation(0, 1),
		"group MAC":                 solicitation(0, 1, 1, 1, 0, 0, 0, 0, 5),
		"from a group MAC":          packets.HostAt(l.Host, "ff:ff:ff:ff:ff:ff").Solicit(l.router, l.router.Addr),
		"multicast target":          l.host.Solicit(l.router, everybody.Addr),
		"probe with a MAC":          nobody.Ask(l.router.Addr),
		"probe to the wrong group":  nobody.Solicit(everybody, l.router.Addr),
		"solicited, but to a group": l.host.Advertise(everybody, packets.Solicited, targetMAC(l.host)),
		"behind a fragment header":  packets.AsFragment(l.host.Ask(l.router.Addr), 0, false), // RFC 6980 §5
	} {
		t.Run(name, func(t *testing.T) {
			l := newLan(t, l.Family, 1)
			l.WantDropped("lan", frame, "malformed message")
			l.wantKnown()
		})
	}
}
