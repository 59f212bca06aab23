package sets

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"
	"sync/atomic"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ip"
)

// Members that expire are state, like flows, and not configuration. Each worker has a copy of them
// all, which it keeps up by following one journal. So adding one builds nothing and stops nobody.

// journal is a list of additions, of which the collector takes those that all workers have passed.
type journal struct {
	last atomic.Pointer[addition]
	wake [dataplane.MaxWorkers]atomic.Pointer[func()]
}

type addition struct {
	key
	until int64
	next  atomic.Pointer[addition]
}

// Timed is a set that takes members for a while. It stays the same from build to build.
type Timed struct {
	id      uint32
	name    string
	journal *journal
	guard   atomic.Pointer[guard]
	// The first two are as worker 0 has them.
	held, evicted, added, spared atomic.Int64
}

// guard is the addresses that no timed member holds. It is asked at each lookup, so it also makes
// holes in prefixes, and frees an address that became vital after it was added.
type guard struct {
	vital  *ip.Vital
	except *Set // or nil
}

func (g *guard) spares(addr netip.Addr) bool {
	// Hosts that have no address yet, or only a link-local one, need DHCP and neighbour discovery.
	return !ip.Unicast(addr) || addr.Is6() && addr.IsLinkLocalUnicast() || g.vital.Has(addr) ||
		g.except != nil && g.except.Table(addr.Is6()).Get(addr) != 0
}

// Why a member is not added.
var (
	ErrSpared  = errors.New("it is the router's own, a next hop, excepted, or no host's address")
	ErrTooWide = errors.New("a timed member is at most a /8 of IPv4, or a /16 of IPv6")
)

// Add makes a prefix a member until a time on the workers' clock, unless it is one for longer already.
// Any goroutine may call it, and it does not wait.
func (t *Timed) Add(p netip.Prefix, until int64) (err error) {
	if p.IsSingleIP() && t.guard.Load().spares(p.Addr()) || !p.IsValid() {
		err = ErrSpared
	} else if p.Bits() < 8 || p.Bits() < 16 && p.Addr().Is6() {
		err = ErrTooWide
	}
	if err != nil {
		t.spared.Add(1)
		return err
	}
	t.added.Add(1)
	a := &addition{key: keyOf(t.id, p), until: until}
	t.journal.last.Swap(a).next.Store(a)
	for i := 0; i < len(t.journal.wake) && t.journal.wake[i].Load() != nil; i++ {
		(*t.journal.wake[i].Load())()
	}
	return nil
}

// timing is the timed sets of a running configuration.
type timing struct {
	journal *journal
	vital   *ip.Vital
	sets    []*Timed // by id
	guards  map[string]guard
	lastID  uint32
}

// TimedSet returns the set of a name, or nil if that is not timed.
func TimedSet(r *control.Running, name string) *Timed { return control.Shared[timing](r).named(name) }

func (t *timing) named(name string) *Timed {
	if t != nil {
		if at := slices.IndexFunc(t.sets, func(s *Timed) bool { return s.name == name }); at >= 0 {
			return t.sets[at]
		}
	}
	return nil
}

// numbered returns nil for a set that has gone. Its members count for nothing, and leave as they expire.
func (t *timing) numbered(id uint32) *Timed {
	if at, ok := slices.BinarySearchFunc(t.sets, id, func(s *Timed, id uint32) int { return cmp.Compare(s.id, id) }); ok {
		return t.sets[at]
	}
	return nil
}

func buildTiming(b *control.Build, all *Sets) {
	names := slices.DeleteFunc(all.source.names(), func(name string) bool { return !all.source.sets[name].timed })
	if len(names) == 0 {
		return
	}
	previous := control.Shared[timing](b.Previous)
	if previous == nil {
		previous = &timing{journal: &journal{}}
		previous.journal.last.Store(&addition{})
	}
	next := &timing{previous.journal, ip.Running(b.Running).Vital(previous.vital), nil, map[string]guard{}, previous.lastID}
	for _, name := range names {
		set, g := previous.named(name), guard{next.vital, all.ByName[all.source.sets[name].except]}
		if set == nil {
			next.lastID++
			set = &Timed{id: next.lastID, name: name, journal: next.journal}
			set.guard.Store(&g)
		}
		b.OnCommit(func() { set.guard.Store(&g) })
		next.sets, next.guards[name] = append(next.sets, set), g
	}
	slices.SortFunc(next.sets, func(a, b *Timed) int { return cmp.Compare(a.id, b.id) })
	control.Share(b, next)
	b.Graph.Add(dataplane.Spec{
		Name: "timed-sets", Help: "Takes members into timed sets, and lets them expire. No packet passes it.",
		Edges: []dataplane.Target{dataplane.Consume()}, Incidental: true,
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			m, err := Attach(s, b.Running)
			next.journal.wake[s.Worker].Store(new(s.Waker()))
			return dataplane.Node{Process: func(*dataplane.Batch, []dataplane.Row) {}, Tick: m.tick, Start: func() { m.adopt(next) }}, err
		},
	})
}
