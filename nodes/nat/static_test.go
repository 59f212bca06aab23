package nat_test

import (
	"fmt"
	"testing"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

const web, webOutside = "10.0.0.80:80", wan + ":8080"

func TestPortForward(t *testing.T) {
	oneAndTwoWorkers(t, masquerade+webForward, func(b *box) {
		got := b.in(syn(far, webOutside))
		b.wantEnds(got, far, web)
		b.wantEnds(b.out(tcp(got.back(), "SA", 0, 1)), webOutside, far)
		b.wantEnds(b.in(tcp(packets.Between(far, webOutside), "A", 1, 1)), far, web)
		b.wantEnds(b.out(syn(web, farther)), webOutside, farther)
		b.WantDropped("wan", udp(far, webOutside), denied)
	})
}

func TestWithRulesAForwardNeedsOne(t *testing.T) {
	b := simple(t, masquerade+webForward+"firewall add permit from lan to wan\n")
	b.WantDropped("wan", syn(far, webOutside), denied)
	b.Run("firewall add permit from wan proto tcp dst 10.0.0.80/32 dport 80")
	b.wantEnds(b.in(syn(far, webOutside)), far, web)
}

func TestARejectionComesFromTheOutsideEndpoint(t *testing.T) {
	b := simple(t, masquerade+webForward+"firewall default forward permit\nfirewall add reject from wan\n")
	b.wantEnds(see(kit.Only(t, b.Send("wan", syn(far, webOutside)), "wan")), webOutside, far)
}

func TestAHostWithItsOwnAddress(t *testing.T) {
	eachProtocol(t, masquerade+ownAddress, func(b *box, p protocol) {
		sent := b.out(p.first(packets.Between("10.0.0.9:77", far)))
		equal(b.t, "source", sent.from().String(), "192.0.2.99:77")
		equal(b.t, "destination", b.in(p.answer(sent.back())).to().String(), "10.0.0.9:77")
		got := b.in(p.first(packets.Between("203.0.113.1:22", "192.0.2.99:22")))
		b.wantEnds(got, "203.0.113.1:22", "10.0.0.9:22")
		b.wantEnds(b.out(p.answer(got.back())), "192.0.2.99:22", "203.0.113.1:22")
	})
}

func TestItsOwnAddressCarriesAnyProtocol(t *testing.T) {
	b := simple(t, ownAddress)
	gre := func(p packets.IP) []byte { return p.Frame(layers.IPProtocolGRE, gopacket.Payload(packets.Pattern(20))) }
	sent := b.out(gre(packets.Between("10.0.0.9", "203.0.113.9")))
	b.wantEnds(sent, "192.0.2.99", "203.0.113.9")
	b.wantEnds(b.in(gre(sent.back())), "203.0.113.9", "10.0.0.9")
	quote := b.quoted(b.in(errorAbout(sent.frame, farther, 3, 4)))
	b.wantEnds(quote, "10.0.0.9", "203.0.113.9")
	equal(t, "the quoted payload", string(quote.Payload), string(packets.Pattern(20)))
}

func TestAForwardTakesItsPortFromADynamicMapping(t *testing.T) {
	b := simple(t, masquerade)
	was := b.out(udp(host, far)).from()
	b.Run(fmt.Sprint("nat44 add static mapping udp local 10.0.0.80 80 external wan ", was.Port()))
	if now := b.out(udp(host, far)).from(); now == was {
		t.Errorf("the host still has %v", was)
	}
	b.wantEnds(b.in(udp(far, was.String())), far, web)
}

func TestAForwardFollowsItsInterface(t *testing.T) {
	b := simple(t, masquerade+webForward)
	b.in(syn(far, webOutside))
	b.out(udp(host, far))
	b.Run("set interface ip address wan 198.18.0.7/24\nset interface ip address del wan 198.18.0.1/24")
	b.wantEnds(b.in(syn(farther, "198.18.0.7:8080")), farther, web)
	equal(t, "source", b.out(udp(host, far)).from().Addr().String(), "198.18.0.7")
	equal(t, "flows", b.flows(), 2)
}
