package nat_test

import (
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

func TestHairpinTCP(t *testing.T) {
	oneAndTwoWorkers(t, masquerade+webForward, func(b *box) {
		for n := range 6 { // so that some are on another worker than the server
			client := subscriber(n, 4000)
			mapped := b.out(syn(client, far)).from().String()
			got := b.turn(syn(client, webOutside))
			b.wantEnds(got, mapped, web)
			equal(b.t, "TTL", got.Packet.TTL, 63)
			b.wantEnds(b.turn(tcp(got.back(), "SA", 0, 1)), webOutside, client)
			b.wantEnds(b.turn(tcp(packets.Between(client, webOutside), "A", 1, 1)), mapped, web)
		}
	})
}

func TestHairpinUDP(t *testing.T) {
	oneAndTwoWorkers(t, fourInPool, func(b *box) {
		mine := b.out(udp(host, far)).from().String()
		for n := range 6 {
			peer := subscriber(n, 4000)
			theirs := b.out(udp(peer, far)).from().String()
			b.WantDropped("lan", udp(host, theirs), denied) // filtered, as it would be from outside
			b.wantEnds(b.turn(udp(peer, mine)), theirs, host)
			b.wantEnds(b.turn(udp(host, theirs)), mine, peer)
		}
		b.wantEnds(b.turn(udp(host, mine)), mine, host)
	})
}

func TestHairpinQuery(t *testing.T) {
	oneAndTwoWorkers(t, masquerade+ownAddress, func(b *box) {
		got := b.turn(query(packets.Between(host, "192.0.2.99"), 8))
		equal(b.t, "addresses", [2]string{got.from().Addr().String(), got.to().Addr().String()}, [2]string{wan, "10.0.0.9"})
		b.wantEnds(b.turn(query(got.back(), 0)), "192.0.2.99:4000", host)
	})
}

func TestHairpinError(t *testing.T) {
	oneAndTwoWorkers(t, fourInPool+webForward, func(b *box) {
		for n := range 6 {
			client := subscriber(n, 4000)
			got := b.turn(errorAbout(b.turn(syn(client, webOutside)).frame, web, 3, 3))
			b.wantEnds(got, wan, subscriber(n, 0))
			b.wantEnds(b.quoted(got), client, webOutside)
		}
	})
}

func TestTheRouterAnswersAHairpinnedPacket(t *testing.T) {
	oneAndTwoWorkers(t, fourInPool+webForward, func(b *box) {
		b.refused("lan", tcp(packets.Between(host, webOutside).WithTTL(1), "S", 0, 0), "ttl exceeded", 11, 0)
		b.Run("firewall add permit from lan\nfirewall add reject from wan")
		b.wantEnds(see(kit.Only(b.t, b.Send("lan", syn(neighbor, webOutside)), "lan")), webOutside, neighbor)
	})
}
