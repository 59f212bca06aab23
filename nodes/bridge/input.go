package bridge

import (
	"weft/dataplane"
	"weft/nodes/iface"
	"weft/vector"
)

const (
	notAPort dataplane.Edge = iota
	tooShort
	tooLong
	badSource
	filteredOut
	misplaced
	linkLocal
	samePort
	splitHorizon
	notFlooded
	nowhereToFlood
	noRoom
	again
	later
	firstPortEdge
)

func inputSpec(t *topology) dataplane.Spec {
	var shared *learner
	return dataplane.Spec{
		Name: "bridge-input",
		Help: "Learns where stations are, and sends each frame to its station's port, or floods it.",
		Edges: []dataplane.Target{
			notAPort:       dataplane.Drop("port has left the bridge"),
			tooShort:       dataplane.Drop("frame too short"),
			tooLong:        dataplane.Drop("frame too long for the port"),
			badSource:      dataplane.Drop("impossible source MAC"),
			filteredOut:    dataplane.Drop("MAC is filtered"),
			misplaced:      dataplane.Drop("source MAC is fixed to another port"),
			linkLocal:      dataplane.Drop("link-local group address"),
			samePort:       dataplane.Drop("station is on the same port"),
			splitHorizon:   dataplane.Drop("split horizon"),
			notFlooded:     dataplane.Drop("flooding is off"),
			nowhereToFlood: dataplane.Drop("no port to flood to"),
			noRoom:         dataplane.Drop("no room to flood to every port"),
			again:          dataplane.Queued(dataplane.To("bridge-input")),
			later:          dataplane.Queued(dataplane.To("bridge-output")),
		},
		Dispatch: portOutputs,
		New: func(s *dataplane.Setup) (node dataplane.Node, err error) {
			if s.Worker == owner { // which is set up first
				if shared, err = keepLearner(s); err != nil {
					return node, err
				}
				node.Tick, node.Start = shared.tick, func() { shared.topology = t }
			}
			n := &input{topology: t, stations: shared, ports: t.ports}
			for id, edge := range iface.OutputEdges(s) {
				n.ports[id].edge = edge
			}
			if s.Worker != owner {
				n.outbox = &shared.inboxes[s.Worker]
			}
			node.Process = n.process
			return node, nil
		},
	}
}

type input struct {
	ports    vector.PerInterface[port]
	expected expected
	topology *topology
	stations *learner
	outbox   *inbox // nil on the owner
	now      sighting
}

// mostCopies leaves room in the worker's queue for one more flood of the largest domain. Beyond it,
// rows go to the back of that queue, and are switched once the copies have left.
const mostCopies = dataplane.SpillSize - vector.MaxInterfaces - vector.Size

func (n *input) process(b *dataplane.Batch, rows []dataplane.Row) {
	if n.now = sightingAt(b.Now); n.outbox == nil {
		n.stations.catchUp(b)
	}
	if b.Spilled() <= mostCopies/2 { // or else earlier rows may have just gone to the back
		rows = n.forward(b, rows)
	}
	for _, r := range rows {
		b.Hand(r, again, b.Worker())
	}
	if n.outbox != nil && n.outbox.send() {
		n.stations.wake()
	}
}

// forward returns the rows for whose copies there may be no room.
func (n *input) forward(b *dataplane.Batch, rows []dataplane.Row) []dataplane.Row {
	n.locate(b, rows)
	var delayed []dataplane.Row // those after the first that was flooded to one station
	for queued := b.Spilled(); queued <= mostCopies; queued = b.Spilled() {
		if rows = n.sieve(b, rows); len(rows) == 0 {
			break
		}
		r := rows[0]
		if b.Next[r], rows = n.decide(b, r), rows[1:]; delayed == nil && b.Spilled() > queued && !b.Ethernet(r).Dst().Group() {
			delayed = rows
		}
	}
	// The station may have been found since, and its next frames must not overtake the copy.
	for _, r := range delayed {
		if b.Next[r] >= firstPortEdge {
			b.Hand(r, later, b.Worker())
		}
	}
	return rows
}

// decide returns the edge of one row.
func (n *input) decide(b *dataplane.Batch, r dataplane.Row) dataplane.Edge {
	in, h := n.ports.At(b.In[r]), b.Ethernet(r)
	switch b.L3[r] = b.Start[r] + vector.EthernetLen; {
	case in.bridge == nil:
		return notAPort
	case b.L3[r] > b.End[r]:
		return tooShort
	case !isStation(*h.Src()):
		return badSource
	}
	switch n.notice(in.domain|key(h.Src().Word()), b.In[r]) {
	case b.In[r]:
	case filtered:
		return filteredOut
	default:
		return misplaced
	}
	if h.Dst().Group() {
		return n.floodGroup(b, r, in)
	}
	switch b.Out[r] = n.portOf(in.domain | key(h.DstWord())); b.Out[r] {
	case 0:
		return n.floodUnknown(b, r, in)
	case filtered:
		return filteredOut
	case b.In[r]:
		return samePort
	}
	switch out := n.ports.At(b.Out[r]); {
	case out.horizon == in.horizon:
		return splitHorizon
	case wireLength(b, r) > out.longest:
		return tooLong
	default:
		return out.edge
	}
}

func wireLength(b *dataplane.Batch, r dataplane.Row) uint32 { return b.End[r] + b.Cut[r] - b.Start[r] }

// notice learns that a station has sent by a port. It returns that port, unless a static entry names another.
func (n *input) notice(k key, id vector.Interface) vector.Interface {
	in := n.ports.At(id)
	_, seen, known := n.stations.find(k)
	if known && seen.port() == id && seen.idle(n.now) <= in.refresh {
		return id
	}
	fixed := n.topology.fixed(k)
	if fixed != 0 && fixed != id {
		return fixed
	} else if fixed != 0 || in.bridge.learn != 0 && (known || n.stations.admits(k, in.bridge)) {
		n.teach(k, id)
	}
	return id
}

// portOf returns a station's port, or 0 if it is not known.
func (n *input) portOf(k key) vector.Interface {
	if _, seen, known := n.stations.find(k); known && n.topology.current(k, seen, n.now) {
		return seen.port()
	}
	fixed := n.topology.fixed(k)
	if fixed != 0 && fixed != filtered {
		n.teach(k, fixed)
	}
	return fixed
}

func (n *input) teach(k key, id vector.Interface) {
	if n.outbox != nil {
		n.outbox.add(lesson{k, id})
	} else {
		n.stations.learn(k, n.now.on(id))
	}
}
