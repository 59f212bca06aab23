package police

import (
	"cmp"
	"time"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/police/meter"
	"weft/vector"
)

// TCP falls well short of the rate unless a burst covers its first window, and its pause after losing a
// whole window, which on Linux is 200 ms and more.
const usualBurst, leastBurstPackets = 250 * time.Millisecond, 10

// Policer is a policer at work.
type Policer struct {
	definition
	tariff      meter.Tariff
	line        uint8
	counts      []counts     // by worker
	subscribers *subscribers // nil unless it is per subscriber
	_           [64]byte     // keeps what all workers read from what they write
	buckets     [2]struct {  // by direction, so that a flood one way does not stop the answers
		meter.Bucket
		_ [56]byte
	}
}

// counts fills a cache line.
type counts struct {
	passed, dropped count
	grace           dataplane.Limiter
	_               [24]byte
}

type count struct{ packets, bytes uint64 }

func (d definition) effectiveBurst() meter.Burst {
	return cmp.Or(d.burst, d.rate.In(usualBurst, leastBurstPackets))
}

// Policers is those of a running configuration.
type Policers struct{ ByName map[string]*Policer }

// Running returns the policers that a build has made.
func Running(r *control.Running) *Policers { return control.Shared[Policers](r) }

// prepare keeps the policers that have not changed. Others start with full buckets, and go on counting.
func prepare(b *control.Build, s *Settings) (*Policers, error) {
	previous, next := cmp.Or(Running(b.Previous), &Policers{}), &Policers{map[string]*Policer{}}
	for i, name := range s.names() {
		d, old := s.policers[name], previous.ByName[name]
		if old != nil && old.definition == d {
			next.ByName[name] = old
			continue
		}
		p := &Policer{definition: d, tariff: meter.NewTariff(d.rate, d.effectiveBurst(), 0), line: uint8(2 * i)}
		if next.ByName[name], p.counts = p, make([]counts, b.Engine.Workers()); old != nil {
			p.counts = old.counts
		}
		if d.perSubscriber() {
			var err error
			if p.subscribers, err = newSubscribers(vector.NewHasher(b.Seed, "subscribers"), d.prefixes, subscriberSets); err != nil {
				return nil, err
			}
			b.OnAbort(p.subscribers.free)
		}
	}
	for name, old := range previous.ByName {
		if old.subscribers != nil && next.ByName[name] != old {
			b.OnCommit(old.subscribers.free)
		}
	}
	return next, nil
}
