package ipfix

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/track"
)

// farewell is how long a collector that goes, or a daemon that stops, has for its last records.
const farewell = 6 * time.Second

// export is one build's collectors.
type export struct {
	*exporter
	collectors map[string]*collector
}

func (x *export) list() *[]*collector { return new(slices.Collect(maps.Values(x.collectors))) }

// offline returns nil for a daemon.
func offline(r *control.Running) *control.Offline {
	o := control.Shared[control.Offline](r)
	if control.Shared[control.Rehearsal](r) != nil || o == nil && iface.Faked(r) {
		return &control.Offline{Check: true}
	}
	return o
}

func build(b *control.Build) (err error) {
	s, previous := control.Read[*Settings](b.Config), cmp.Or(control.Shared[export](b.Previous), &export{})
	next := &export{previous.exporter, map[string]*collector{}}
	if len(s.collectors) > 0 {
		if err := next.prepare(b, s, previous); err != nil {
			return err
		}
	} else if previous.exporter == nil {
		return nil
	}
	var leaving []*collector
	for name, k := range previous.collectors {
		if next.collectors[name] != k {
			leaving = append(leaving, k)
		}
	}
	deadline := time.Now().Add(farewell)
	if slices.ContainsFunc(leaving, func(k *collector) bool { return k.wants[flows] }) &&
		!track.Flush(b.Previous, func() bool { return previous.awaitRoom(deadline) }) {
		b.Log.Warn("an IPFIX collector that is going did not take every flow's last record in time; give it a higher rate")
	}
	described := describe(b, s)
	if previous.exporter == nil { // its workers will gather before the commit is over
		next.switchTo(described)
	}
	b.OnCommit(func() {
		if len(leaving) > 0 {
			next.flush()
		}
		next.switchTo(described)
		next.drain() // so that nothing still goes by the old list
		var closing sync.WaitGroup
		for _, k := range leaving {
			closing.Go(func() { k.close(time.Now().Add(max(time.Until(deadline), 2*time.Second))) })
		}
		if closing.Wait(); len(next.collectors) == 0 {
			next.close()
		}
	})
	return nil
}

func (x *export) switchTo(d *description) {
	if old := x.description.Load(); old == nil || old.interval != d.interval || !slices.Equal(old.interfaces, d.interfaces) {
		x.description.Store(d)
	}
	x.current.Store(x.list())
}

func describe(b *control.Build, s *Settings) *description {
	d := &description{interval: s.timers[templateInterval]}
	if b.Closing {
		return control.Shared[export](b.Previous).description.Load()
	}
	for _, i := range iface.All(b.Config) {
		d.interfaces = append(d.interfaces, namedInterface{interfaceIndex(i.ID), i.Name})
	}
	return d
}

func (x *export) prepare(b *control.Build, s *Settings, previous *export) (err error) {
	if x.exporter == nil {
		if x.exporter, err = newExporter(b.Engine, offline(b.Running) != nil); err != nil {
			return err
		}
		b.OnAbort(x.close)
	}
	subscriber := track.Subscriber{Kinds: track.Watermark, Hear: x.hear, Active: s.timers[activeTimeout], Idle: s.timers[idleTimeout]}
	const sessions = track.SessionCreated | track.SessionDeleted
	for name, d := range s.collectors {
		k := previous.collectors[name]
		if k == nil || k.definition != d {
			if k, err = x.newCollector(b, name, d); err != nil {
				return fmt.Errorf("collector %s: %w", name, err)
			}
		}
		x.collectors[name], subscriber.Meter = k, subscriber.Meter || d.wants[flows]
		for c, kinds := range [classes]track.Kind{track.FlowSlice | track.Flowless, sessions, track.NATEvents &^ sessions} {
			if d.wants[c] {
				subscriber.Kinds |= kinds
			}
		}
	}
	track.Subscribe(b, subscriber)
	control.Share(b, x)
	return nil
}

// newCollector makes one that opens no connection until it has records.
func (x *exporter) newCollector(b *control.Build, name string, d definition) (*collector, error) {
	k := &collector{definition: d, exporter: x, log: b.Log.With("collector", name)}
	k.ctx, k.abort = context.WithCancel(context.Background())
	b.OnAbort(func() { k.close(time.Now()) })
	if err := k.chooseTransport(b, offline(b.Running)); err != nil {
		return nil, err
	}
	if x.feed != nil {
		k.queue, k.done = make(chan *chunk, queueChunks), make(chan struct{})
		go k.run()
	}
	return k, nil
}

// finish fails a replay whose records have not all been sent.
func finish(r *control.Running) (err error) {
	if x := control.Shared[export](r); x != nil {
		x.flush()
		for _, name := range slices.Sorted(maps.Keys(x.collectors)) {
			if problem := x.collectors[name].problem.Load(); problem != nil {
				err = errors.Join(err, fmt.Errorf("collector %s: %w", name, *problem))
			}
		}
	}
	return err
}
