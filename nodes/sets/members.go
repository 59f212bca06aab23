package sets

import (
	"maps"
	"net/netip"

	"weft/dataplane"
	"weft/dataplane/control"
)

// Members is one worker's copy of the members of all timed sets.
type Members struct {
	// Changes grows whenever an address may have entered or left a set.
	Changes uint64

	timedTable
	timing *timing
	taken  *addition // the latest
	counts bool      // it is worker 0's
	now    int64
}

const membersName = "timed members"

// changesAtOnce keeps a worker from its packets for some tens of microseconds.
const changesAtOnce = 256

// Attach returns a worker's members, or nil if no set is timed.
func Attach(s *dataplane.Setup, r *control.Running) (*Members, error) {
	t := control.Shared[timing](r)
	if t == nil {
		return nil, nil
	}
	return dataplane.Keep(s, membersName, func() (*Members, error) {
		m := &Members{timing: t, taken: t.journal.last.Load(), counts: s.Worker == 0}
		err := m.reserve(MaxTimed, s.Seed)
		if err != nil {
			m.Release()
		}
		return m, err
	})
}

// With returns a set as the worker sees it, with its timed members.
func (m *Members) With(r *control.Running, name string) *Set {
	set, t := Running(r).ByName[name], control.Shared[timing](r)
	if timed := t.named(name); timed != nil {
		set = new(*set)
		set.timed = &view{m, timed.id, t.guards[name]}
	}
	return set
}

// view is the timed members of one set.
type view struct {
	members *Members
	set     uint32
	guard   guard
}

func (v *view) has(address []byte) bool {
	if v.members.held == 0 {
		return false
	}
	addr, _ := netip.AddrFromSlice(address)
	return v.members.covering(keyOf(v.set, netip.PrefixFrom(addr, addr.BitLen())), v.members.now) != 0 && !v.guard.spares(addr)
}

func (m *Members) adopt(t *timing) {
	if !maps.Equal(t.guards, m.timing.guards) {
		m.Changes++
	}
	m.timing = t
}

// Advance takes up some of what has been added and what has expired, and reports whether more waits.
// Whoever looks a vector up calls it first.
func (m *Members) Advance(now int64) (more bool) {
	m.now = now
	for range changesAtOnce {
		if m.held > 0 && m.entries.Items[m.first()].until <= now {
			m.drop(m.first())
		} else if next := m.taken.next.Load(); next != nil {
			m.taken = next
			m.put(next.key, next.until)
		} else {
			return false
		}
	}
	return true
}

func (m *Members) tick(b *dataplane.Batch) {
	if m.Advance(b.Now) {
		b.StayAwake()
	} else if m.held > 0 {
		b.WakeAt(m.entries.Items[m.first()].until)
	}
}

// put makes room at the cost of the member that is first to expire, so that forged sources cannot keep later ones out.
func (m *Members) put(k key, until int64) {
	if slot := m.find(k); slot != 0 {
		m.reschedule(slot, max(until, m.entries.Items[slot].until))
		return
	} else if until <= m.now {
		return
	}
	if m.full() {
		if set := m.counted(m.entries.Items[m.first()].key); set != nil {
			set.evicted.Add(1)
		}
		m.drop(m.first())
	}
	m.insert(k, until)
	m.changed(k, 1)
}

func (m *Members) drop(slot uint32) {
	m.changed(m.entries.Items[slot].key, -1)
	m.remove(slot)
}

func (m *Members) changed(k key, by int64) {
	m.Changes++
	if set := m.counted(k); set != nil {
		set.held.Add(by)
	}
}

// counted returns the set of a key, if this worker keeps its counts.
func (m *Members) counted(k key) *Timed {
	if !m.counts {
		return nil
	}
	return m.timing.numbered(k.set)
}

// visit calls step with a worker's members until it has no more to do, after they have caught up.
func visit(e *dataplane.Engine, worker int, step func(*Members) (more bool)) {
	for more, patience := true, MaxTimed/changesAtOnce; more; patience-- {
		e.Visit(worker, func(w *dataplane.Worker) {
			m, ok := dataplane.Kept[*Members](w, membersName)
			more = ok && (m.Advance(w.Now()) && patience > 0 || step(m))
		})
	}
}

// scan shows a worker's members of one set to use, which may drop them.
func scan(e *dataplane.Engine, worker int, set *Timed, use func(m *Members, slot uint32)) {
	slot := 1
	visit(e, worker, func(m *Members) bool {
		for last := min(slot+changesAtOnce, m.highest); slot <= last; slot++ {
			if entry := &m.entries.Items[slot]; entry.set == set.id && entry.until > m.now {
				use(m, uint32(slot))
			}
		}
		return slot <= m.highest
	})
}
