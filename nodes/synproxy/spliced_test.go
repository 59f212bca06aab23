package synproxy_test

import (
	"encoding/binary"
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

func TestPortsAreUsedAgainAfterTimeWait(t *testing.T) {
	everywhere(t, func(c *connection) {
		for _, o := range []offer{usual, {536, -1, false}} { // which gives another cookie
			c.knock(o)
			c.wantStates()
			c.prove(c.proof())
			c.accept(o)
			c.converse()
			client, server, seen := clientISN+101, serverISN+101, c.cookie+101
			c.toServer(c.fromClient(packets.Segment{Flags: "FA", Seq: client, Ack: seen, Window: 2000}), "FA", client, server)
			c.toClient(c.fromServer(packets.Segment{Flags: "FA", Seq: server, Ack: client + 1, Window: 2000}), "FA", seen, client+1)
			c.toServer(c.fromClient(packets.Segment{Flags: "A", Seq: client + 1, Ack: seen + 1, Window: 2000}), "A", client+1, server+1)
			c.wantStates("time-wait")
		}
	})
}

func TestEitherEndResets(t *testing.T) {
	everywhere(t, func(c *connection) {
		c.establish()
		c.toClient(c.fromServer(packets.Segment{Flags: "R", Seq: serverISN + 1}), "R", c.cookie+1, 0)
		c.wantStates("closed")
		c.establish()
		c.toServer(c.fromClient(packets.Segment{Flags: "RA", Seq: clientISN + 1, Ack: c.cookie + 1}), "RA", clientISN+1, serverISN+1)
		c.wantStates("closed")
	})
}

func TestEndsThatHaveBothRestartedSpeakDirectly(t *testing.T) {
	everywhere(t, func(c *connection) {
		c.establish()
		c.toServer(c.fromClient(packets.Segment{Flags: "S", Seq: 1e9, Window: 2000}), "S", 1e9, 0)
		c.toClient(c.fromServer(packets.Segment{Flags: "SA", Seq: 2e9, Ack: 1e9 + 1, Window: 2000}), "SA", 2e9, 1e9+1)
		c.toServer(c.fromClient(packets.Segment{Flags: "A", Seq: 1e9 + 1, Ack: 2e9 + 1, Window: 2000}), "A", 1e9+1, 2e9+1)
		c.wantStates("established")
	})
}

// Each change has the flow judged again, for which a segment may go round but be converted only once.
func TestSpliceOutlastsChangesOfConfiguration(t *testing.T) {
	everywhere(t, func(c *connection) {
		c.knock(usual)
		c.prove(c.proof())
		c.Run("firewall add deny proto udp")
		c.accept(usual)
		for _, change := range []string{"firewall add deny proto 47", "set conntrack limit 5000", "firewall add permit proto tcp\nfirewall del proxy"} {
			c.Run(change)
			c.converse()
		}
	})
}

func TestSpliceOutlastsAChangeOfRoute(t *testing.T) {
	c := layout{"rerouted", "firewall add permit proto tcp dport 443 synproxy\n", "10.0.0.5:5000", "203.0.113.9:443", "203.0.113.9:443", "lan", "wan"}.start(t, 1)
	c.establish()
	c.Run("create interface pcap name spare\nset interface state spare up\nset interface ip address spare 198.19.0.1/24")
	c.converse()
	c.Run("ip route add 203.0.113.0/24 via 198.19.0.2 spare")
	c.serverSide = "spare"
	c.converse()
}

// quotedSeq wants one ICMP error, and returns the number of the segment that it is about.
func (c *connection) quotedSeq(sent []kit.Frame, side string) uint32 {
	c.t.Helper()
	quote := kit.Only(c.t, sent, side).Payload[8:]
	if c.up.Six() {
		return binary.BigEndian.Uint32(quote[40+4:])
	}
	return binary.BigEndian.Uint32(quote[20+4:])
}

// A host ignores an error that quotes a number that it has not sent.
func TestErrorsQuoteTheSendersOwnNumbers(t *testing.T) {
	everywhere(t, func(c *connection) {
		c.establish()
		request, response := c.converse()
		for _, change := range []string{"show flows", "firewall add deny proto udp"} {
			c.Run(change)
			if got := c.quotedSeq(c.Send(c.clientSide, c.up.Unreachable(response.frame)), c.serverSide); got != serverISN+1 {
				c.t.Errorf("the server is told of %#x, want %#x", got, serverISN+1)
			}
			if got := c.quotedSeq(c.Send(c.serverSide, c.down.Unreachable(request.frame)), c.clientSide); got != clientISN+1 {
				c.t.Errorf("the client is told of %#x, want %#x", got, clientISN+1)
			}
		}
	})
}

func TestRoutersOwnErrorsQuoteTheSendersOwnNumbers(t *testing.T) {
	everywhere(t, func(c *connection) {
		c.establish()
		c.Run("set interface mtu 1300 lan\nset interface mtu 1300 wan")
		for _, ttl := range []uint8{1, 64} { // it expires, or is too big
			c.up.DontFragment, c.down.DontFragment = true, true
			response := c.down.WithTTL(ttl).TCP(packets.Segment{Flags: "A", Seq: serverISN + 1, Ack: clientISN + 1, Window: 2000, Data: 1400})
			if got := c.quotedSeq(c.Send(c.serverSide, response), c.serverSide); got != serverISN+1 {
				c.t.Errorf("TTL %d: the server is told of %#x, want %#x", ttl, got, serverISN+1)
			}
			request := c.up.WithTTL(ttl).TCP(packets.Segment{Flags: "A", Seq: clientISN + 1, Ack: c.cookie + 1, Window: 2000, Data: 1400})
			if got := c.quotedSeq(c.Send(c.clientSide, request), c.clientSide); got != clientISN+1 {
				c.t.Errorf("TTL %d: the client is told of %#x, want %#x", ttl, got, clientISN+1)
			}
		}
	})
}
