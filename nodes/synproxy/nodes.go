// Package synproxy answers SYNs in a server's place, and keeps nothing until the client has proved
// its address by returning a cookie:
//
//	client            weft             server
//	SYN          ->
//	             <-   SYN-ACK, window 0
//	ACK          ->   becomes the SYN   ->
//	             <-   becomes an ACK    <-   SYN-ACK
//	                  ACK               ->
//
// The firewall decides which SYNs these are, and conntrack converts the segments that follow.
package synproxy

import (
	"encoding/binary"

	"weft/conntrack"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/nodes/track"
	"weft/vector"
)

// Challenger is the name of the node that answers SYNs.
const Challenger = "syn-challenge"

// Add adds the nodes to a build that tracks flows. Spliced flows need them for as long as they last.
func Add(b *control.Build) {
	b.Graph.Add(challengerSpec(ip.Running(b.Running), track.Need(b)))
	b.Graph.Add(joinerSpec(b.Running))
	b.Graph.Hook(track.Proxies, 0, dataplane.To("syn-join"))
	if track.Need(b).Boundary != nil {
		restorer := restorerSpec(b.Running)
		b.Graph.Add(restorer)
		b.Graph.Join(ip.V4.Refusing(), ip.RankTrack, restorer.Name)
	}
}

func challengerSpec(router *ip.Router, demand *track.Demand) dataplane.Spec {
	const answered, answer, noRoom dataplane.Edge = 0, 1, 3
	return dataplane.Spec{
		Name:  Challenger,
		Help:  "Answers a SYN with a cookie.",
		Edges: []dataplane.Target{answered: dataplane.Consume(), answer: ip.V4.Originate(), ip.V6.Originate(), dataplane.Drop("no buffer for the answer")},
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			cookies, links := NewCookies(s.Seed), router.Links
			return dataplane.Node{Process: func(b *dataplane.Batch, rows []dataplane.Row) {
				for _, r := range rows {
					client := Greeting{conntrack.GreetingOf(&b.Vector, r), mssOf(b, r)}
					s := segment{ack: client.Seq + 1, flags: vector.SYN | vector.ACK}
					s.Seq, s.Scaling, s.Shift, s.SACK = cookies.make(b, r, client), client.Scaling, conntrack.ProxyShift, client.SACK
					mtu := min((*links.ByID.At(b.In[r])).MTU, (*links.ByID.At(b.Out[r])).MTU, 1500)
					// A NAT may have clamped the client's size on the way in, and will not see this answer.
					s.MSS = min(uint16(mtu-ip.Version(ip.Side(b, r)).HeaderLen()-vector.TCPLen), max(client.MSS, leastMSS))
					if b.Flags[r]&vector.Six == 0 && demand.Boundary.Leaves(conntrack.Path{In: b.In[r], Out: b.Out[r]}) {
						s.MSS = min(s.MSS, *demand.MSS.At(b.Out[r])) // as the server's own answer would be
					}
					if b.Untranslate(r); s.answer(b, r, router.Origin(b, r), answer) == nil {
						b.Next[r] = noRoom
					}
				}
			}}, nil
		},
	}
}

func mssOf(b *dataplane.Batch, r dataplane.Row) uint16 {
	options := b.TCPOptions(r)
	if from, to, _ := vector.FindTCPOption(options, vector.OptionMSS); to-from == 2 {
		return binary.BigEndian.Uint16(options[from:])
	}
	return leastMSS
}

// The joiner's edges, after the pair that leads onward. What leaves as the client's is tracked as
// the client's own would be, so it is in the client's terms.
const (
	asClient dataplane.Edge = 2 // the first of a pair
	absorbed dataplane.Edge = 4
)

func joinerSpec(running *control.Running) dataplane.Spec {
	again := ip.Onward(ip.RankMonitor)
	return dataplane.Spec{
		Name:  "syn-join",
		Needs: track.Findings,
		Help:  "Completes the handshake with the server, and opens the client's window.",
		Edges: append(ip.Onward(ip.RankTrack), dataplane.Queued(again[0]), dataplane.Queued(again[1]), dataplane.Consume()),
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			t, _, err := track.Attach(s, running)
			return dataplane.Node{Process: joiner{t, ip.Running(running)}.process}, err
		},
	}
}

type joiner struct {
	*track.Tracker
	router *ip.Router
}

func (n joiner) process(b *dataplane.Batch, rows []dataplane.Row) {
	for _, r := range rows {
		b.Next[r] = ip.Side(b, r)
		client, cookie := n.Table.Handshake(n.Flow[r])
		switch conntrack.Step(b.Arg[r]) {
		case conntrack.AskAgain:
			BecomeSYN(b, r, Greeting{client, segmentSizes[cookie&offerMSS]})
		case conntrack.ResetOld:
			reset := segment{flags: vector.RST}
			reset.Seq, b.Next[r] = b.TCP(r).Ack(), absorbed
			n.tellServer(b, r, &reset)
		default:
			n.join(b, r, client, cookie)
		}
	}
}

// join acknowledges the SYN-ACK in row r, and turns it into the ACK that opens the client's window.
func (n joiner) join(b *dataplane.Batch, r dataplane.Row, client conntrack.Greeting, cookie uint32) {
	ack := segment{ack: cookie + 1, flags: vector.ACK}
	ack.Seq, ack.Window = client.Seq+1, max(client.Window>>client.Shift, 1)
	n.tellServer(b, r, &ack)

	h := b.TCP(r)
	update := segment{srcPort: h.SrcPort(), dstPort: h.DstPort(), ack: client.Seq + 1, flags: vector.ACK}
	if update.Seq, update.Window = cookie+1, h.Window(); client.Scaling {
		update.Window >>= conntrack.ProxyShift
	}
	update.replace(b, r)
}

// tellServer answers the server's segment in row r, in the client's name.
func (n joiner) tellServer(b *dataplane.Batch, r dataplane.Row, s *segment) {
	in := n.Table.Flow(n.Flow[r]).Paths[conntrack.Original].In
	vrf := n.router.VRF(in)
	if binding, translated := n.Table.Binding(n.Flow[r]); translated {
		vrf = binding.Inside.VRF()
	}
	if p := s.answer(b, r, vrf, asClient); p != nil {
		p.In = in
	}
}
