package synproxy_test

import (
	"testing"

	"weft/test/packets"
)

func TestLostACKIsMadeUpForByAProbe(t *testing.T) {
	for _, data := range []int{0, 1} { // Linux probes from one number back, and others with a byte
		everywhere(t, func(c *connection) {
			c.knock(usual)
			probe := c.probe()
			probe.Seq, probe.Data = probe.Seq+uint32(data), data
			if syn := c.prove(probe); syn.data != 0 || syn.offer != usual {
				c.t.Errorf("the SYN has %d bytes and offers %+v", syn.data, syn.offer)
			}
			c.accept(usual)
			c.converse()
		})
	}
}

func TestLostSYNIsSentAgainWhenTheClientProbes(t *testing.T) {
	everywhere(t, func(c *connection) {
		c.knock(usual)
		if first, second := c.prove(c.proof()), c.prove(c.probe()); second.offer != usual || second.src != first.src {
			c.t.Errorf("the second SYN offers %+v from %v, and the first came from %v", second.offer, second.src, first.src)
		}
		c.accept(usual)
		c.converse()
	})
}

func TestProofTwiceInAVectorMakesOneFlow(t *testing.T) {
	everywhere(t, func(c *connection) {
		c.knock(usual)
		a := c.sort(c.Send(c.clientSide, c.up.TCP(c.proof()), c.up.TCP(c.proof())))
		c.one(a.server[:1], "S", clientISN, 0)
		c.one(a.server[1:], "S", clientISN, 0)
		c.wantStates("syn-sent")
	})
}

func TestRepeatedSYNACKIsAcknowledgedAgain(t *testing.T) {
	everywhere(t, func(c *connection) {
		c.establish()
		c.accept(usual)
		c.converse()
	})
}

// Were it let through, the server's repeated answer would pass for that to a client that has restarted.
func TestLateCopyOfTheSYNLeavesTheSpliceAlone(t *testing.T) {
	everywhere(t, func(c *connection) {
		c.establish()
		c.silence(c.fromClient(packets.Segment{Flags: "S", Seq: clientISN, Window: 64000, Options: usual.options()}))
		c.accept(usual)
		c.converse()
	})
}

func TestServerRefuses(t *testing.T) {
	everywhere(t, func(c *connection) {
		c.knock(usual)
		c.prove(c.proof())
		c.toClient(c.fromServer(packets.Segment{Flags: "RA", Ack: clientISN + 1}), "RA", c.cookie+1, clientISN+1)
		c.wantStates("refused")
		c.establish()
		c.converse()
	})
}

// The client cannot check these itself, since the proxy gives them the very numbers that it expects.
func TestOnlyAnAnswerToTheSYNIsBelieved(t *testing.T) {
	everywhere(t, func(c *connection) {
		c.knock(usual)
		c.prove(c.proof())
		for _, ack := range []uint32{0, clientISN - 100_000, clientISN - 1000, clientISN, clientISN + 2} {
			for _, flags := range []string{"SA", "RA", "R", "S"} {
				c.none(c.fromServer(packets.Segment{Flags: flags, Seq: 77, Ack: ack, Window: 1000}).client)
			}
		}
		c.wantStates("syn-sent")
		c.accept(usual)
		c.converse()
	})
}

func TestClientGivesUpBeforeTheServerAnswers(t *testing.T) {
	everywhere(t, func(c *connection) {
		c.knock(usual)
		c.prove(c.proof())
		c.toServer(c.fromClient(packets.Segment{Flags: "RA", Seq: clientISN + 1, Ack: c.cookie + 1}), "RA", clientISN+1, 0)
		c.wantStates("closed")
	})
}

// RFC 9293 §3.5.1: the server still has a connection on these ports, and says so with a bare ACK.
func TestServersOldConnectionIsReset(t *testing.T) {
	everywhere(t, func(c *connection) {
		c.knock(usual)
		c.prove(c.proof())
		c.toServer(c.fromServer(packets.Segment{Flags: "A", Seq: 300, Ack: 70_000, Window: 1000}), "R", 70_000, 0)
		c.prove(c.probe())
		c.accept(usual)
		c.converse()
	})
}

func TestHairpinnedClientIsProxied(t *testing.T) {
	for _, workers := range []int{1, 3} {
		config := forward + inbound + "firewall add permit from lan to wan\n"
		c := layout{"hairpin", config, "10.0.0.7:5000", "198.18.0.1:8443", "10.0.0.5:443", "lan", "lan"}.start(t, workers)
		c.establish()
		c.converse()
	}
}
