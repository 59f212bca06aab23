package neighbor

import (
	"net/netip"
	"sync/atomic"
	"time"

	"weft/nodes/iface"
	"weft/vector"
	"weft/vector/record"
)

// Limits, and the timers of RFC 4861 §10.
const (
	capacity      = 1 << 16
	window        = 8
	maxUnresolved = 1024
	maxProbes     = 3

	retransmitTime = int64(time.Second)
	reachableTime  = int64(30 * time.Second)
	unusedTime     = int64(5 * time.Minute)
)

// owner is the worker that writes the cache. Whatever may change it is handed to that worker.
const owner = 0

type state uint8

const (
	free      state = iota
	resolving       // asked for; packets wait
	answered        // its MAC is published once they have been released, so that none overtakes them
	failed          // packets are refused for a moment
	reachable
	stale   // probed as soon as it is used
	probing // still used, while it is asked whether it is there
)

func (s state) String() string {
	return [...]string{"free", "resolving", "reachable", "failed", "reachable", "stale", "probing"}[s]
}

// entry is the part of a neighbour that only the owner sees.
type entry struct {
	addr     netip.Addr
	deadline int64
	listedAt int32 // in cache.active
	held     int32 // packets since the release numbered below
	release  uint32
	id       vector.Interface
	mac      vector.MAC
	state    state
	probes   uint8
}

// cache is the neighbours that have been learned.
type cache struct {
	table
	version atomic.Uint32

	entries    []entry // beside the slots
	active     []int32 // those in use
	answered   []int32
	unresolved int
	releases   uint32
	watches    record.Watches
	mustWake   bool // held packets have something to find out
}

func newCache(hasher vector.Hasher) *cache {
	return &cache{
		table:   table{hasher: hasher, slots: make([]slot, capacity), window: window},
		entries: make([]entry, capacity), active: make([]int32, 0, capacity), answered: make([]int32, 0, maxUnresolved),
	}
}

func (c *cache) changed() { c.version.Add(2) }

// create returns the number of a new entry, or -1. It displaces only a neighbour that is not in use.
func (c *cache) create(link *iface.Link, addr netip.Addr) int {
	k := keyOf(link.Epoch, addr)
	home, index := c.home(k), -1
	for i := range window {
		at := c.at(home, i)
		if state := c.entries[at].state; state == free {
			index = at
			break
		} else if state == stale && !c.slots[at].used.Load() {
			index = at
		}
	}
	if index < 0 {
		return -1
	}
	c.remove(index)
	c.slots[index].assign(k)
	c.entries[index] = entry{addr: addr, id: link.ID, state: stale, listedAt: int32(len(c.active))}
	c.active = append(c.active, int32(index))
	return index
}

func (c *cache) remove(index int) {
	e := &c.entries[index]
	if e.state == free {
		return
	}
	last := c.active[len(c.active)-1]
	c.active[e.listedAt], c.entries[last].listedAt = last, e.listedAt
	c.active = c.active[:len(c.active)-1]
	c.enter(e, free, 0)
	c.slots[index].assign(key{})
	c.watches.Changed(uint32(index))
	c.changed()
}

func (c *cache) enter(e *entry, next state, deadline int64) {
	if e.state == resolving {
		c.unresolved--
		c.mustWake = true
	}
	if next == resolving {
		c.unresolved++
	}
	e.state, e.deadline, e.probes = next, deadline, 0
}

// evidence is how a neighbour's MAC came to be heard.
type evidence uint8

const (
	hint     evidence = iota // unasked for, and not meant to replace what is known
	claim                    // unasked for
	question                 // it asked for ours, so it is worth an entry
	answer                   // to our question
)

func (c *cache) learn(link *iface.Link, addr netip.Addr, mac vector.MAC, how evidence, now int64) {
	index, _ := c.find(keyOf(link.Epoch, addr))
	if index < 0 && how == question {
		index = c.create(link, addr)
	}
	if index < 0 {
		return
	}
	e := &c.entries[index]
	moved := e.mac != mac
	c.watches.Changed(uint32(index))
	switch {
	case e.state == resolving && len(c.answered) < cap(c.answered):
		c.enter(e, answered, 0)
		c.answered = append(c.answered, int32(index))
		e.mac = mac
		return
	case e.state == answered, how == hint && e.state != failed:
		return
	case how == answer:
		c.enter(e, reachable, now+reachableTime)
	case moved || e.state == failed:
		c.enter(e, stale, now+unusedTime)
	}
	if e.mac = mac; c.slots[index].mac.Swap(mac.Word()) != mac.Word() {
		c.changed()
	}
}

// publishAnswers lets workers use the MACs for which packets were waiting.
func (c *cache) publishAnswers(now int64) {
	for _, index := range c.answered {
		if e := &c.entries[index]; e.state == answered {
			c.enter(e, reachable, now+reachableTime)
			c.slots[index].mac.Store(e.mac.Word())
		}
	}
	c.answered = c.answered[:0]
}
