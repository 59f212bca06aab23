package ipfix

import (
	"slices"
	"sync/atomic"
	"time"

	"weft/dataplane"
	"weft/nodes/track"
)

// feedChunks is about 4 MB for each worker, or 60,000 records.
const feedChunks = 512

// exporter is the way from the workers to the collectors. It lasts for as long as there are any.
type exporter struct {
	engine      *dataplane.Engine
	templates   *[layouts]template
	gatherers   []*gatherer
	feed        *dataplane.Feed[chunk] // nil in a replay
	current     atomic.Pointer[[]*collector]
	description atomic.Pointer[description]
}

// description is what is sent with the templates.
type description struct {
	interval   time.Duration
	interfaces []namedInterface
}

func newExporter(engine *dataplane.Engine, offline bool) (x *exporter, err error) {
	x = &exporter{engine: engine, templates: newTemplates()}
	x.current.Store(new([]*collector))
	for worker := range engine.Workers() {
		x.gatherers = append(x.gatherers, &gatherer{templates: x.templates, deliver: func(c *chunk) { x.deliver(worker, c) }})
	}
	if !offline {
		x.feed, err = dataplane.NewFeed(engine, feedChunks, x)
	}
	return x, err
}

func (x *exporter) hear(worker int, e *track.Event) { x.gatherers[worker].hear(e) }

func (x *exporter) deliver(worker int, c *chunk) {
	if x.feed != nil && x.feed.Push(worker, *c) {
		return
	}
	for _, k := range *x.current.Load() {
		if x.feed == nil {
			k.take(c)
		} else {
			k.lost.Add(uint64(k.wanted(c)))
		}
	}
}

// Take implements [dataplane.Sink].
func (x *exporter) Take(c *chunk) {
	kept := new(*c)
	for _, k := range *x.current.Load() {
		k.take(kept)
	}
}

// Flush implements [dataplane.Sink].
func (*exporter) Flush() error { return nil }

func (x *exporter) drain() {
	if x.feed != nil {
		_ = x.feed.Drain() // the sink does not fail
	}
}

// flush gives the collectors all that the workers have gathered.
func (x *exporter) flush() {
	x.engine.VisitAll(func(w *dataplane.Worker) {
		g := x.gatherers[w.Index()]
		g.chunk.now = w.Now()
		g.flushLoose()
		g.flushChunk()
	})
	x.drain()
}

// awaitRoom waits until every collector that works has room for a visit's records, and reports whether that was in time.
func (x *exporter) awaitRoom(deadline time.Time) bool {
	x.drain()
	for slices.ContainsFunc(*x.current.Load(), func(k *collector) bool { return len(k.queue) > queueChunks/2 && k.problem.Load() == nil }) {
		if time.Sleep(time.Millisecond); time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func (x *exporter) close() {
	if x.feed != nil {
		_ = x.feed.Close() // the sink does not fail
	}
}
