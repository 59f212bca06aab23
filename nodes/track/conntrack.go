package track

import (
	"weft/conntrack"
	"weft/dataplane"
	"weft/dataplane/control"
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

func conntrackSpec(running *control.Running) dataplane.Spec {
	return dataplane.Spec{
		Name:  Node,
		Help:  "Finds each packet's flow, and passes it to the node of its protocol.",
		Edges: append(ip.Onward(ip.RankTrack), dataplane.To("icmp"), dataplane.To("udp"), dataplane.To("tcp"), dataplane.Wait()),
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			t, node, err := Attach(s, running)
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
	if t.Translator != nil { // now, since a flow may be gone by the time that its rows are translated
		t.Table.Outsides(&t.Lookup, rows, &t.Outside)
	}
	if n.marked {
		n.marked, n.marks = false, [len(n.marks)]mark{}
	}
	for ; len(rows) > 0; rows = rows[1:] {
		if !n.marked {
			if rows = rows[n.sortOrdinary(b, rows):]; len(rows) == 0 {
				return
			}
		}
		n.sort(b, rows[0])
	}
}

// judged reports whether a flow has been admitted, under the policy in force, for a packet that
// goes one way and comes in by an interface.
func (t *Tracker) judged(f *conntrack.Flow, d conntrack.Direction, in vector.Interface) bool {
	return f.Paths[d].In == in && f.Generation == t.Generation
}

// mayReopen is true of a bare SYN.
func mayReopen(b *dataplane.Batch, r dataplane.Row) bool {
	return b.Proto[r] == vector.ProtoTCP && b.TCP(r).Flags()&(vector.SYN|vector.ACK) == vector.SYN
}

// sortOrdinary takes the leading rows that simply carry on an admitted flow, and returns how many.
func (n *finder) sortOrdinary(b *dataplane.Batch, rows []dataplane.Row) int {
	t := n.Tracker
	for i, r := range rows {
		f := t.Table.Flow(t.Flow[r]) // for no flow, an entry that has never been judged
		d := t.Direction(r, f)
		if !t.judged(f, d, b.In[r]) || t.Role[r] == conntrack.Error || mayReopen(b, r) {
			return i
		}
		t.Standing[r], t.Admitted[r], b.Next[r] = Tracked, f.Paths[d].Out, n.byProto[b.Proto[r]]
	}
	return len(rows)
}

func (n *finder) sort(b *dataplane.Batch, r dataplane.Row) {
	t, id := n.Tracker, n.Flow[r]
	if b.Next[r] = n.byProto[b.Proto[r]]; id == 0 {
		n.flowless(b, r)
		return
	}
	f := t.Table.Flow(id)
	d, kind := t.Direction(r, f), ordinary
	t.Standing[r], t.Admitted[r] = Tracked, f.Paths[d].Out
	switch {
	case t.Role[r] == conntrack.Error:
		t.Standing[r], t.Admitted[r], kind = Related, NoInterface, relatedMark
	case !t.judged(f, d, b.In[r]):
		t.Standing[r], t.Admitted[r], kind = Unjudged, NoInterface, unjudgedMark+mark(d)
	case mayReopen(b, r):
		kind = synMark + mark(d)
	}
	if n.mustWait(id, kind) {
		b.Next[r] = wait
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
