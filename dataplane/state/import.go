package state

import (
	"log/slog"
	"slices"
	"time"

	"weft/dataplane/control"
)

// Importer applies the rounds of one stream to a system, whose workers must be stopped and whose
// configuration must be frozen for as long as it is in use.
type Importer struct {
	system *control.System
	kinds  []*arrivals
}

// arrivals is what has come of one kind.
type arrivals struct {
	name     string
	importer control.Importer // nil if the system has no place for the kind
	arrived  func(*control.Running)
	slots    slotMap
	// A round is not of one instant, so a record may need one that the next brings, or clash with
	// one that the next removes. So each gets a second chance.
	waiting           []waiting
	restored, skipped int
}

type waiting struct {
	batch *batch
	slot  uint32
	data  []byte
}

// NewImporter prepares a system for a stream.
func NewImporter(system *control.System) *Importer {
	m := &Importer{system: system}
	for _, kind := range kinds(system.Language().Features()) {
		m.kinds = append(m.kinds, &arrivals{name: kind.Name, importer: system.Importer(kind), arrived: kind.Arrived})
	}
	return m
}

func (m *Importer) kind(name string) *arrivals {
	i := slices.IndexFunc(m.kinds, func(a *arrivals) bool { return a.name == name })
	if i < 0 {
		i, m.kinds = len(m.kinds), append(m.kinds, &arrivals{name: name})
	}
	return m.kinds[i]
}

// Moment says when a round is applied.
type Moment struct {
	Now int64
	// Stale is set if the stream's source passed packets after it made the records. Alive is when it last did.
	Stale bool
	Alive int64
}

func (m Moment) since(then int64) int64 {
	return max(m.Now/int64(time.Second)-then/int64(time.Second), 0)
}

// Apply removes all that a round replaces before it adds anything, so that nothing new clashes with that.
func (m *Importer) Apply(round *Round, at Moment) {
	for i := range slices.Backward(round.batches) { // so that what depends on another kind goes first
		m.kind(round.batches[i].kind).remove(&round.batches[i])
	}
	for _, a := range m.kinds {
		a.addAll(round, at)
	}
}

// ApplyRest ends a stream with the round of [Exporter.Rest], or with nil if none has come. The workers may be running.
func (m *Importer) ApplyRest(round *Round, at Moment) {
	for _, a := range m.kinds {
		if a.arrived == nil {
			continue
		} else if round != nil {
			a.addAll(round, at)
		}
		a.arrived(m.system.Running())
	}
}

func (a *arrivals) remove(b *batch) {
	if a.restored+a.skipped == 0 {
		return
	}
	for slot := range b.all {
		entry := a.slots.at(b.worker, slot)
		switch entry.outcome {
		case restored:
			a.importer.Remove(entry.ref)
			a.restored--
		case skipped:
			a.skipped--
		case absent:
		}
		entry.outcome = absent
	}
}

func (a *arrivals) addAll(round *Round, at Moment) {
	r := &control.SavedRecord{Now: at.Now, Stale: at.Stale, Silence: at.since(at.Alive)}
	add := func(w waiting, entry *slotEntry) (ok bool) {
		r.Data, r.Version, r.Age = w.data, w.batch.version, at.since(w.batch.time)
		if entry.ref, ok = a.importer.Add(r); ok {
			entry.outcome, a.restored, a.skipped = restored, a.restored+1, a.skipped-1
		}
		return ok
	}
	for _, w := range a.waiting {
		if entry := a.slots.at(w.batch.worker, w.slot); entry.outcome == skipped {
			add(w, entry)
		}
	}
	a.waiting = nil
	for i := range round.batches {
		b := &round.batches[i]
		if b.kind != a.name {
			continue
		}
		for slot, data := range b.all {
			if entry := a.slots.at(b.worker, slot); len(data) > 0 && entry.outcome == absent {
				entry.outcome, a.skipped = skipped, a.skipped+1
				if w := (waiting{b, slot, data}); a.importer != nil && !add(w, entry) {
					a.waiting = append(a.waiting, w)
				}
			}
		}
	}
}

// Report logs what has come of each kind.
func (m *Importer) Report(log *slog.Logger) {
	for _, a := range m.kinds {
		if a.restored+a.skipped > 0 {
			log.Info("restored", "kind", a.name, "records", a.restored, "skipped", a.skipped)
		}
	}
}

type outcome uint8

const (
	absent outcome = iota
	skipped
	restored
)

type slotEntry struct {
	ref     uint64
	outcome outcome
}

// slotMap has an entry for each slot of the source. Slots are dense, and mostly come in order.
type slotMap struct {
	pages   map[uint64]*[1024]slotEntry
	last    *[1024]slotEntry
	lastKey uint64
}

func (m *slotMap) at(worker uint8, slot uint32) *slotEntry {
	if key := uint64(worker)<<32 | uint64(slot/1024); m.last == nil || key != m.lastKey {
		if m.pages == nil {
			m.pages = map[uint64]*[1024]slotEntry{}
		}
		if m.pages[key] == nil {
			m.pages[key] = new([1024]slotEntry)
		}
		m.last, m.lastKey = m.pages[key], key
	}
	return &m.last[slot%1024]
}
