package ipfix

import (
	"encoding/binary"
	"time"

	"weft/conntrack"
	"weft/dataplane"
	"weft/nodes/track"
)

const (
	// linger is how long a record may wait for others to fill its chunk.
	linger = int64(200 * time.Millisecond)
	// Packets of no flow are added up for about this long, in so many slots.
	looseTime, looseBits = int64(time.Second), 10
	// shortagesPerSecond limits each kind of event that a refused packet causes, as RFC 8158 asks.
	shortagesPerSecond = 10
	// maxRecord is more than the length of any.
	maxRecord = 128
)

// chunk is records on their way from a worker, each after its layout.
type chunk struct {
	now    int64
	counts [classes]int
	length int
	data   [8192]byte
}

// gatherer turns one worker's events into chunks.
type gatherer struct {
	templates *[layouts]template
	deliver   func(*chunk)
	chunk     chunk
	begun     int64 // when the chunk got its first record
	record    record
	shortages [layouts]dataplane.Limiter

	looseSince int64 // 0 while there are none
	loose      [1 << looseBits]record
}

func (g *gatherer) hear(e *track.Event) {
	switch g.chunk.now = e.Now; e.Kind {
	case track.Watermark:
		if g.looseSince != 0 && e.Now-g.looseSince >= looseTime {
			g.flushLoose()
		}
		if e.Now-g.begun >= linger || e.Ending != 0 {
			g.flushChunk()
		}
	case track.FlowSlice:
		for d, packets := range e.Slice.Packets {
			if packets > 0 {
				g.record.setDirection(e, conntrack.Direction(d))
				g.add(g.record.flowLayout(), &g.record)
			}
		}
	case track.Flowless:
		g.addLoose(e)
	default:
		if l := g.record.setNAT(e); l < userQuota || g.shortages[l].Allow(e.Now, shortagesPerSecond, shortagesPerSecond) {
			g.add(l, &g.record)
		}
	}
}

func (g *gatherer) add(l layout, r *record) {
	c, t := &g.chunk, &g.templates[l]
	if c.length == 0 {
		g.begun = c.now
	}
	c.length = len(r.append(append(c.data[:c.length], uint8(l)), t.elements))
	if c.counts[t.class]++; c.length+maxRecord > len(c.data) {
		g.flushChunk()
	}
}

func (g *gatherer) flushChunk() {
	if c := &g.chunk; c.length > 0 {
		g.deliver(c)
		c.length, c.counts = 0, [classes]int{}
	}
}

// addLoose adds a packet to others like it. A clash costs only one more record.
func (g *gatherer) addLoose(e *track.Event) {
	r := &g.record
	*r = record{Tuple: e.Tuple, path: e.Path, vrfs: e.VRFs, start: e.Time, end: e.Time, reason: endedIdle}
	if isICMP(&r.Tuple) && r.Src.Port() != 0 { // a query that found no room
		r.asEcho(false)
	}
	src, dst := r.Src.Addr().As16(), r.Dst.Addr().As16()
	hash := binary.BigEndian.Uint64(src[8:])*31 + binary.BigEndian.Uint64(dst[8:]) + uint64(r.Src.Port())<<48 + uint64(r.Dst.Port())<<32 + uint64(r.Proto)<<24
	slot := &g.loose[hash*0x9e3779b97f4a7c15>>(64-looseBits)]
	if slot.packets == 0 || slot.Tuple != r.Tuple || slot.path != r.path || slot.vrfs != r.vrfs {
		g.evict(slot)
		*slot = *r
	}
	slot.start, slot.end, slot.packets, slot.bytes = min(slot.start, e.Time), max(slot.end, e.Time), slot.packets+1, slot.bytes+e.Bytes[0]
	if g.looseSince == 0 {
		g.looseSince = max(e.Now, 1)
	}
}

func (g *gatherer) evict(slot *record) {
	if slot.packets > 0 {
		g.add(slot.flowLayout(), slot)
		slot.packets = 0
	}
}

func (g *gatherer) flushLoose() {
	for i := range g.loose {
		g.evict(&g.loose[i])
	}
	g.looseSince = 0
}
