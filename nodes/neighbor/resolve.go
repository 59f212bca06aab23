package neighbor

import (
	"net/netip"
	"time"

	"weft/dataplane"
	"weft/nodes/iface"
	"weft/nodes/ip"
)

const resolveNode = "neighbor-resolve"

// Resolver returns the edge for a frame that lacks only its destination MAC. Take it by [Resolve].
func Resolver() dataplane.Target { return dataplane.Queued(dataplane.To(resolveNode)) }

// Resolve sends row r by an edge to [Resolver].
func Resolve(b *dataplane.Batch, r dataplane.Row, edge dataplane.Edge) { b.Hand(r, edge, owner) }

const (
	resolved dataplane.Edge = iota
	hold
	solicit
	unreachable // the first of a pair
	_
	tooManyHeld
	tooManyUnresolved
	routeGone
)

// Held packets must not drain the pool, nor one silent neighbour's take all the room.
const maxHeld, maxHeldEach = 2048, 128

func resolveSpec(d *Directory) dataplane.Spec {
	return dataplane.Spec{
		Name: resolveNode,
		Help: "Holds packets while it asks for their neighbor's MAC, and checks that neighbors in use are still there.",
		Edges: []dataplane.Target{
			resolved:          dataplane.To(iface.AnyOutput),
			hold:              dataplane.Hold(),
			solicit:           dataplane.Queued(dataplane.To(iface.AnyOutput)),
			unreachable:       ip.V4.Refuser(),
			unreachable + 1:   ip.V6.Refuser(),
			tooManyHeld:       dataplane.Drop("too many packets wait for one neighbor"),
			tooManyUnresolved: dataplane.Drop("too many neighbors"),
			routeGone:         dataplane.Drop("route changed while waiting"),
		},
		Holds: maxHeld,
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			n := &resolver{Directory: d}
			node := dataplane.Node{Process: n.process}
			if s.Worker != owner {
				return node, nil
			}
			saved, err := dataplane.Keep(s, savedName, func() (*savedNeighbors, error) { return &savedNeighbors{}, nil })
			node.Tick, node.Start = n.tick, func() { d.learned.mustWake, saved.Directory = true, d }
			return node, err
		},
	}
}

type resolver struct {
	*Directory
	sweptAt, agedAt int64
	unswept         int
}

// Target returns the address of the neighbour that row r goes to by a hop.
func Target(b *dataplane.Batch, r dataplane.Row, hop *ip.Hop) netip.Addr {
	if hop.Kind == ip.Gateway {
		return hop.Gateway
	}
	_, dst := b.Addresses(r)
	return dst
}

func (n *resolver) process(b *dataplane.Batch, rows []dataplane.Row) {
	for _, r := range rows {
		hop, link := n.router.HopOf(b, r), n.link(b.Out[r])
		if hop == nil {
			b.Next[r] = routeGone
			continue
		}
		addr := Target(b, r, hop)
		if mac, known := n.Lookup(link, addr); known {
			*b.Ethernet(r).Dst() = mac
		} else if b.Next[r] = n.await(b, link, addr); b.Next[r] == unreachable {
			ip.Refuse(b, r, unreachable+ip.Side(b, r), ip.NoNeighbor, 0)
		}
	}
}

// await returns the edge for a packet whose neighbour is not known, and starts asking for it.
func (n *resolver) await(b *dataplane.Batch, link *iface.Link, addr netip.Addr) dataplane.Edge {
	c := n.learned
	index, _ := c.find(keyOf(link.Epoch, addr))
	if index < 0 {
		if c.unresolved == maxUnresolved {
			return tooManyUnresolved
		}
		if index = c.create(link, addr); index < 0 {
			return tooManyUnresolved
		}
		c.enter(&c.entries[index], resolving, 0)
		n.probe(b, link, &c.entries[index])
	}
	e := &c.entries[index]
	if e.release != c.releases {
		e.release, e.held = c.releases, 0
	}
	switch {
	case e.state == failed:
		return unreachable
	case e.held == maxHeldEach:
		return tooManyHeld
	}
	e.held++
	return hold
}

func (n *resolver) probe(b *dataplane.Batch, link *iface.Link, e *entry) {
	e.probes++
	e.deadline = b.Now + retransmitTime
	// A neighbour that has gone quiet may have changed its MAC, so only the first probe goes to the old one.
	directed := e.state == probing && e.probes == 1
	if source := n.router.Source(link.ID, e.addr); e.addr.Is4() {
		requestARP(b, link, source, e, directed)
	} else {
		solicitNeighbor(b, link, n.router, source, e, directed)
	}
}

const sweepEvery, entriesPerTick = int64(100 * time.Millisecond), 256

func (n *resolver) tick(b *dataplane.Batch) {
	c := n.learned
	if n.unswept == 0 && b.Now-n.sweptAt >= sweepEvery {
		n.sweptAt, n.unswept = b.Now, len(c.active)
		if b.Now-n.agedAt >= int64(time.Second) {
			n.agedAt = b.Now
			c.changed()
		}
	}
	for i := 0; i < entriesPerTick && n.unswept > 0; i++ { // backwards, since removal moves the last one
		if n.unswept--; n.unswept < len(c.active) {
			n.age(b, int(c.active[n.unswept]))
		}
	}
	if n.unswept > 0 {
		b.StayAwake()
	}
	if c.mustWake {
		b.Release()
		c.publishAnswers(b.Now)
		c.mustWake = false
		c.releases++
	}
}

func (n *resolver) age(b *dataplane.Batch, index int) {
	c := n.learned
	e, s := &c.entries[index], &c.slots[index]
	switch link := n.link(e.id); {
	case !n.current(index):
		c.remove(index)
	case e.state == stale && s.used.Load():
		c.enter(e, probing, b.Now+retransmitTime)
	case b.Now < e.deadline || e.state == answered:
	case e.state == reachable:
		c.enter(e, stale, b.Now+unusedTime)
		s.used.Store(false)
	case (e.state == resolving || e.state == probing) && e.probes < maxProbes:
		n.probe(b, link, e)
	case e.state == resolving:
		c.enter(e, failed, b.Now+retransmitTime)
	default:
		c.remove(index)
	}
}
