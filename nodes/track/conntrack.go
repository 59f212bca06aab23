package track

import (
	"weft/conntrack"
	"weft/dataplane"
	"weft/nodes/ip"
	"weft/vector"
)

// Node is the name of the node that finds flows.
const Node = "conntrack"

const (
	onward dataplane.Edge = iota // the first of a pair, in every node of this package
	_
	toICMP
	toUDP
	toTCP
	wait
)

func conntrackSpec(settings *Settings) dataplane.Spec {
	return dataplane.Spec{
		Name:  Node,
		Help:  "Finds each packet's flow, and passes it to the node of its protocol.",
		Edges: append(ip.Onward(ip.RankTrack), dataplane.To("icmp"), dataplane.To("udp"), dataplane.To("tcp"), dataplane.Wait()),
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			t, node, err := settings.attach(s)
			n := &finder{Tracker: t}
			// Protocols that have no node of their own are tracked as UDP is.
			for proto := range n.byProto {
				n.byProto[proto] = toUDP
			}
			n.byProto[vector.ProtoICMP], n.byProto[vector.ProtoICMP6], n.byProto[vector.ProtoTCP] = toICMP, toICMP, toTCP
			node.Process = n.process
			return node, err
		},
	}
}

type finder struct {
	*Tracker
	byProto [256]dataplane.Edge

	// A row whose outcome is not known until it has been judged marks its flow. Later rows of the
	// flow wait for the next pass, unless they are just like it.
	marked bool
	marks  [1024]mark
}

type mark uint8

const (
	unmarked mark = iota
	ordinary      // never set: it is what a row that marks nothing compares with
	blocked       // a row has waited, so all that follow it must
	synMark       // the first of a pair, by direction
	_
	unjudgedMark // likewise
	_
	relatedMark
)

func (n *finder) process(b *dataplane.Batch, rows []dataplane.Row) {
	t := n.Tracker
	t.Find(b, rows, Routed)
	if n.marked {
		n.marked, n.marks = false, [len(n.marks)]mark{}
	}
	for _, r := range rows {
		id, proto := t.Flow[r], b.Proto[r]
		b.Next[r] = n.byProto[proto]
		if id == 0 {
			n.flowless(b, r)
			continue
		}
		f := t.Table.Flow(id)
		d := t.Direction(r, f)
		path, kind := f.Paths[d], ordinary
		t.Standing[r], t.Admitted[r] = Tracked, path.Out
		switch {
		case t.Role[r] == conntrack.Error:
			t.Standing[r], t.Admitted[r], kind = Related, NoInterface, relatedMark
		case path.In != b.In[r] || f.Generation != t.Generation:
			t.Standing[r], t.Admitted[r], kind = Unjudged, NoInterface, unjudgedMark+mark(d)
		case proto == vector.ProtoTCP && b.TCP(r).Flags()&(vector.SYN|vector.ACK) == vector.SYN:
			kind = synMark + mark(d) // it may reopen the connection
		}
		if (n.marked || kind != ordinary) && n.mustWait(id, kind) {
			b.Next[r] = wait
		}
	}
}

func (n *finder) flowless(b *dataplane.Batch, r dataplane.Row) {
	n.Standing[r], n.Admitted[r] = Stray, NoInterface
	if role := n.Role[r]; role == conntrack.Member {
		n.Standing[r] = Opening
	} else if role == conntrack.Keyless {
		b.Next[r] = onward + ip.Side(b, r)
	}
}

func (n *finder) mustWait(id conntrack.ID, kind mark) bool {
	m := &n.marks[int(id)%len(n.marks)]
	if *m != unmarked && *m != kind {
		*m = blocked
		return true
	}
	if kind != ordinary {
		*m, n.marked = kind, true
	}
	return false
}
