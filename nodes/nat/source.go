package nat

import (
	"fmt"

	"weft/dataplane"
	"weft/nodes/ip"
	"weft/nodes/track"
	"weft/vector"
	"weft/vector/index"
)

const (
	onward dataplane.Edge = iota
	backIn
	untranslated
	insideAddress
	unfitError
)

const translatorName = "nat translator"

func (g *gateway) sourceSpec() dataplane.Spec {
	return dataplane.Spec{
		Name: "nat44-source", Needs: track.Findings,
		Help: "Gives packets their flow's outside endpoint, and lets no inside address out.",
		Edges: []dataplane.Target{
			onward:        dataplane.Along(ip.V4.Forwarded(), ip.RankSourceNAT),
			backIn:        dataplane.Queued(dataplane.Along(ip.V4.Received(), ip.RankReversePath)),
			untranslated:  dataplane.Drop("has no flow to be translated by"),
			insideAddress: dataplane.Drop("would take an inside address out"),
			unfitError:    dataplane.Drop(unfitReason),
		},
		Describe: describeTranslation,
		New:      g.newSource,
	}
}

func (g *gateway) newSource(s *dataplane.Setup) (node dataplane.Node, err error) {
	tracker, keeper, err := track.Attach(s, g.running)
	if err != nil {
		return node, err
	}
	t, err := dataplane.Keep(s, translatorName, func() (*translator, error) {
		t := &translator{tracker: tracker, worker: s.Worker, mappings: mappings{hasher: vector.NewHasher(s.Seed, "mappings")}}
		return t, t.reserve()
	})
	if err != nil {
		return node, err
	}
	limit := track.Limit(s, g.running)
	byEnd, err := dataplane.Keep(s, fmt.Sprint("nat index of ", limit), func() (*mappingIndex, error) {
		x, err := index.New(limit, vector.Dense)
		return &mappingIndex{x}, err
	})
	if err != nil {
		return node, err
	}
	ids, err := dataplane.Keep(s, "nat identifiers", func() (*identifiers, error) { return newIdentifiers(s), nil })
	n := &source{gateway: g, outsides: &tracker.Outside, hairpinnedAt: &g.hairpins[s.Worker].at, ids: ids}
	return dataplane.Node{Process: n.process, Tick: t.tick, Start: func() {
		keeper.Start() // first, since a smaller table leaves fewer mappings to move
		if t.pool != g.pool || t.byEnd != byEnd {
			t.pool, t.reviewing, t.reviewed, t.takingsSeen = g.pool, true, 0, g.takings.Load()
		}
		t.moveMappings(byEnd)
		t.countSessions(0)
		tracker.Translator, tracker.Table.Unbound = t, t.Unbound
	}}, err
}

type source struct {
	*gateway
	outsides     *[vector.Size]vector.Endpoint
	ids          *identifiers
	hairpinnedAt *int64
}

func (n *source) process(b *dataplane.Batch, rows []dataplane.Row) {
	for _, r := range b.SieveTranslate(rows, vector.Source, n.outsides, &b.Spare) {
		if to := n.outsides[r]; to != 0 {
			b.Next[r] = n.translate(b, r, to)
		} else if *n.boundary.At(b.Out[r]) == track.Outside {
			b.Next[r] = n.guard(b, r)
		}
	}
	if *n.hairpinnedAt != b.Now {
		return
	}
	for _, r := range rows {
		if b.Hop[r] == hairpinHop && b.Next[r] == onward {
			b.In[r], b.VRF[r], b.Flags[r] = b.Out[r], n.router.VRF(b.Out[r]), b.Flags[r]&^vector.Translated
			b.Hand(r, backIn, b.Worker())
		}
	}
}

// guard decides a packet that is about to leave by the outside with its source as it came.
func (n *source) guard(b *dataplane.Batch, r dataplane.Row) dataplane.Edge {
	switch {
	case *n.boundary.At(b.In[r]) == track.Inside:
		return untranslated
	case b.Flags[r]&vector.Translated != 0, n.inside.Has(b.VRF[r], b.IP4(r).Address(vector.Source)), quotesAddressIn(&n.inside, b, r):
		return insideAddress
	}
	return onward
}

func (n *source) translate(b *dataplane.Batch, r dataplane.Row, to vector.Endpoint) dataplane.Edge {
	if isError(b, r) {
		if *n.boundary.At(b.In[r]) == track.Outside { // it has guessed an inside endpoint, and would learn the outside one
			return insideAddress
		} else if !mayCross(b, r) {
			return unfitError
		}
		eraseRecordedRoute(quotedHeader(b, r)) // the header's sum stays the same, and so the error's
	}
	b.Translate(r, vector.Source, to)
	if h := b.IP4(r); !h.Plain() {
		eraseRecordedRoute(b.Bytes(b.L3[r], b.L4[r]))
	}
	clampMSS(b, r, *n.mss.At(b.Out[r]))
	n.ids.renew(b, r)
	return onward
}
