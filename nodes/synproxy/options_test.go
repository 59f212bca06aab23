package synproxy_test

import (
	"slices"
	"testing"

	"weft/conntrack"
	"weft/test/packets"
)

func offers() (all []offer) {
	for _, mss := range []uint16{0, 1400} {
		for _, shift := range []int{-1, 0, 2, 9, 14} {
			all = append(all, offer{mss, shift, false}, offer{mss, shift, true})
		}
	}
	return all
}

func TestEveryPairOfOffers(t *testing.T) {
	for _, l := range layouts() {
		t.Run(l.name, func(t *testing.T) {
			c := l.start(t, 1)
			for _, client := range offers() {
				for _, server := range offers() {
					// A server takes up only what it is offered.
					if (server.shift < 0 || client.shift >= 0) && (!server.sack || client.sack) {
						c.Run("clear flows")
						c.splice(client, server)
					}
				}
			}
		})
	}
}

// splice checks that each end reads, by what it has agreed to, what the other meant.
func (c *connection) splice(client, server offer) {
	want := func(what string, holds bool, got segment) {
		c.t.Helper()
		if got.frame = nil; !holds {
			c.t.Fatalf("client %+v, server %+v: wrong %s in %+v", client, server, what, got)
		}
	}
	answer := c.knock(client)
	want("answer", answer.offer.sack == client.sack && (answer.offer.shift < 0) == (client.shift < 0), answer)
	syn := c.prove(c.proof())
	want("SYN", syn.offer == offer{max(client.mss, 536), client.shift, client.sack}, syn)

	// The shifts by which each end writes its windows, and reads the other's.
	clientWrites, clientReads, serverWrites, serverReads := max(client.shift, 0), max(answer.offer.shift, 0), 0, 0
	if server.shift >= 0 {
		serverWrites, serverReads = server.shift, client.shift
	}
	window := func(bytes, shift int) uint16 { return uint16(min(bytes>>shift, 0xffff)) }
	update, ack := c.accept(server)
	want("first window for the client", update.window == window(32000, clientReads), update)
	want("first window for the server", ack.window > 0 && ack.window <= window(2000<<clientWrites, serverReads), ack)
	request, response := c.converse()
	want("request", request.data == 100 && request.window == window(2000<<clientWrites, serverReads), request)
	want("response", response.data == 100 && response.window == window(3000<<serverWrites, clientReads), response)

	for padding := 0; client.sack && padding < 4; padding++ { // at odd offsets too, for the checksum
		blocks := sack(padding, c.cookie+11, c.cookie+21, c.cookie+51, c.cookie+101)
		a := c.fromClient(packets.Segment{Flags: "A", Seq: clientISN + 101, Ack: c.cookie + 1, Window: 2000, Options: blocks})
		var edges []uint32
		if server.sack {
			edges = []uint32{serverISN + 11, serverISN + 21, serverISN + 51, serverISN + 101}
		}
		got := c.toServer(a, "A", clientISN+101, serverISN+1)
		want("blocks from the client", slices.Equal(got.edges, edges), got)
	}
	if server.sack {
		edges := []uint32{clientISN + 51, clientISN + 101}
		a := c.fromServer(packets.Segment{Flags: "A", Seq: serverISN + 101, Ack: clientISN + 1, Window: 3000, Options: sack(2, edges...)})
		got := c.toClient(a, "A", c.cookie+101, clientISN+1)
		want("blocks from the server", slices.Equal(got.edges, edges), got)
	}
}

func TestServerIsToldNoLargerSegmentsThanTheClientTakes(t *testing.T) {
	everywhere(t, func(c *connection) {
		for offered, want := range map[uint16]uint16{300: 216, 536: 536, 1220: 1200, 1439: 1400, 1440: 1440, 8960: 1460} {
			c.Run("clear flows")
			c.knock(offer{offered, 7, true})
			if got := c.prove(c.proof()).offer.mss; got != want {
				c.t.Errorf("the client offered %d, and the server was told %d, want %d", offered, got, want)
			}
		}
	})
}

func TestClientIsOfferedSegmentsThatFitBothLinks(t *testing.T) {
	for _, narrow := range []string{"lan", "wan"} {
		everywhere(t, func(c *connection) {
			c.Run("set interface mtu 1300 " + narrow)
			want := offer{1260, conntrack.ProxyShift, true}
			if c.up.Six() {
				want.mss = 1240
			}
			if got := c.knock(usual).offer; got != want {
				c.t.Errorf("with a narrow %s the offer is %+v, want %+v", narrow, got, want)
			}
		})
	}
}

func TestClampHoldsBothWays(t *testing.T) {
	for _, l := range layouts()[2:] {
		c := l.start(t, 1)
		c.Run("set nat44 mss-clamping 1200")
		if answer, syn := c.knock(usual), c.prove(c.proof()); answer.offer.mss != 1200 || syn.offer.mss != 1200 {
			t.Errorf("%s: the client was told %d and the server %d, want 1200", l.name, answer.offer.mss, syn.offer.mss)
		}
	}
}
