// Package reassembly puts fragmented packets together: all of them if a feature needs whole packets,
// and otherwise those for the router itself. Forwarding cuts them again.
package reassembly

import (
	"slices"
	"time"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/nodes/track"
	"weft/vector"
)

const nodeName = "reassembly"

// Feature returns the feature. It must be listed after those that call [track.Need].
func Feature() control.Feature { return control.Feature{Name: "Reassembly", Last: true, Build: build} }

func build(b *control.Build) error {
	onward := ip.Onward(ip.RankFinishChecksum)
	for _, v := range ip.Versions() {
		if track.Need(b).Whole {
			b.Graph.Hook(v.Fragments(), 0, dataplane.To(nodeName))
		} else {
			b.Graph.Join(v.Delivered(), ip.RankReassemble, nodeName)
			onward[v] = dataplane.Along(v.Delivered(), ip.RankReassemble)
		}
	}
	b.Graph.Add(spec(onward, b.Running))
	return nil
}

const (
	taken dataplane.Edge = 2 + iota // after the pair that leads on
	toOwner
	refused
	malformed
	duplicate
	overlapping
	tooMany
	timedOut
	evicted
	noBuffer
)

// timeouts are Linux's, by IP version.
var timeouts = [2]int64{int64(30 * time.Second), int64(60 * time.Second)}

func spec(onward []dataplane.Target, running *control.Running) dataplane.Spec {
	return dataplane.Spec{
		Name: nodeName,
		Help: "Keeps copies of fragments, and turns the last of a datagram into the whole of it.",
		Edges: slices.Concat(onward, []dataplane.Target{
			dataplane.Consume(), dataplane.Queued(dataplane.To(nodeName)), ip.V6.Refuser(),
			dataplane.Drop("malformed fragment"), dataplane.Drop("duplicate fragment"), dataplane.Drop("overlapping fragments"),
			dataplane.Drop("too many fragments in a datagram"), dataplane.Drop("datagram was not completed in time"),
			dataplane.Drop("datagram made way for newer ones"), dataplane.Drop("no buffer for the datagram"),
		}),
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			kept, err := dataplane.Keep(s, nodeName, func() (*store, error) { return newStore(s.Seed) })
			n := &node{store: kept, steering: track.NewSteering(s, running), router: ip.Running(running)}
			return dataplane.Node{Process: n.process, Tick: n.expire}, err
		},
	}
}

type node struct {
	*store
	steering *track.Steering
	router   *ip.Router
	fragment fragment
}

func (n *node) process(b *dataplane.Batch, rows []dataplane.Row) {
	for _, r := range rows {
		if b.Flags[r]&vector.Fragment == 0 {
			b.Next[r] = ip.Side(b, r)
			continue
		}
		b.VRF[r] = n.router.Origin(b, r) // it may have come straight from the input node
		if owner := n.steering.Owner(b, r); owner != b.Worker() {
			b.Hand(r, toOwner, owner)
		} else {
			b.Next[r] = n.take(b, r)
		}
	}
}

func (n *node) stale(id uint32, now int64) bool {
	d := n.datagrams.At(id)
	return now/int64(time.Second)*int64(time.Second)-d.began > timeouts[d.six] // by whole seconds, as flows age
}

func (n *node) expire(b *dataplane.Batch) {
	const perRound = 64
	for i := range n.queues {
		q := &n.queues[i]
		for left := perRound; left > 0 && q.oldest != 0 && n.stale(q.oldest, b.Now); left-- {
			n.abandon(b, q.oldest, timedOut)
			b.StayAwake()
		}
	}
}

func (n *node) take(b *dataplane.Batch, r dataplane.Row) dataplane.Edge {
	f := &n.fragment
	if f.parse(b, r); !f.sound() {
		return malformed
	} else if headersSplit(b, r, f) {
		ip.Refuse(b, r, refused, ip.HeadersSplit, 0)
		b.Out[r] = b.In[r] // it has not been routed, and may not be for us
		return refused
	}
	n.makeRoom(b, len(f.headers)+f.to-f.from)
	id := n.find(&f.key, b.Time[r])
	if n.stale(id, b.Now) {
		n.abandon(b, id, timedOut)
		id = n.find(&f.key, b.Now)
	}
	d := n.datagrams.At(id)
	if why := n.add(d, f); why == duplicate {
		return why
	} else if why != taken {
		b.WriteOff(why, d.fragments)
		n.empty(d)
		d.doom = why
		return why
	}
	length := int(b.IPLength(r))
	if length > d.longest || length == d.longest && f.whole {
		d.longest, d.whole = length, f.whole
	}
	d.onWire, d.marks = d.onWire+length, d.marks|1<<(b.Datagram(r)[1]>>ecnShift(f.six)&congested)
	if !d.ended || d.received < d.end {
		d.fragments++
		return taken
	}
	return n.complete(b, r, id)
}

// add stores a fragment and returns taken, or says why not.
func (n *node) add(d *datagram, f *fragment) dataplane.Edge {
	link, again := n.place(d, f.from, f.to)
	switch {
	case d.doom != 0:
		return d.doom
	case link == nil && !again: // RFC 5722
		return overlapping
	case d.ended && f.to > d.end || !f.more && f.to < d.end:
		return malformed
	case again:
		return duplicate
	case d.fragments == maxFragments:
		return tooMany
	}
	n.insert(link, f.data, f.from, f.to)
	if f.from == 0 {
		d.headersLen = len(f.headers)
		n.insert(&d.head, f.headers, 0, len(f.headers))
	}
	if f.from+len(f.data) < f.to {
		d.captured = min(d.captured, f.from+len(f.data))
	}
	d.received, d.end, d.ended = d.received+f.to-f.from, max(d.end, f.to), d.ended || !f.more
	return taken
}

// complete puts the datagram in the place of its last fragment, which keeps the flow in order.
func (n *node) complete(b *dataplane.Batch, r dataplane.Row, id uint32) dataplane.Edge {
	d := n.datagrams.At(id)
	present := min(d.end, d.captured)
	if !b.Enlarge(r, d.headersLen+present) {
		n.abandon(b, id, noBuffer)
		return noBuffer
	}
	n.gather(d.head, b.Frame(r))
	n.gather(d.pieces, b.Frame(r)[d.headersLen:])
	if b.Cut[r] = uint32(d.end - present); !finish(b, r, d) {
		n.abandon(b, id, malformed)
		return malformed
	}
	n.remove(id)
	return ip.Side(b, r)
}
