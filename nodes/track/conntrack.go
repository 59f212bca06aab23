package track

import (
	"slices"

	"weft/conntrack"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/vector"
)

// Node is the name of the node that finds flows.
const Node = "conntrack"

// Findings is what it leaves in the [Tracker], as a [dataplane.Spec] names it.
const Findings = "flows"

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
		Name: Node, Gives: Findings,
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
	t.Guess(b, rows, Routed)
	clear(t.Standing[rows[0] : int(rows[len(rows)-1])+1]) // to Tracked
	if n.marked {
		n.marked, n.marks = false, [len(n.marks)]mark{}
	}
	left := conntrack.SieveAdmitted(t.Table, &t.Lookup, &b.Vector, rows, &t.Admission, &n.byProto, &b.Next)
	for _, r := range left {
		if n.sort(b, r); n.marked { // any later row may have to wait, so none is left to the sieve
			for _, r := range rows[slices.Index(rows, r)+1:] {
				n.sort(b, r)
			}
			return
		}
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

func (n *finder) sort(b *dataplane.Batch, r dataplane.Row) {
	t := n.Tracker
	t.Table.Confirm(&t.Lookup, r)
	id := t.Flow[r]
	// Now, since the flow may be gone by the time that the row is translated.
	t.Outside[r] = t.Table.Outside(&t.Lookup, r)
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
