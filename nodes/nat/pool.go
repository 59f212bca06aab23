package nat

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"sync/atomic"

	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/nodes/nat/journal"
	"weft/nodes/track"
	"weft/vector"
)

// maxSlots leaves room for the addresses that have left the pool, and fits a mapping's number.
const maxSlots = 1 << 14

// pool is the NAT of a running configuration. It is replaced only if that changes, or the
// addresses or the VRFs.
type pool struct {
	externals
	settings  *Settings
	addressOf map[vector.Interface]netip.Addr // of each interface that has an IPv4 address
	boundary  track.Boundary
	vrfs      []vector.VRF
	vrfOf     map[vector.Interface]vector.VRF // for inside and outside interfaces
	tabled    bool                            // there are VRFs, or there have been and a mapping may still name one

	paired        map[netip.Addr]bool // the IPv4 addresses of paired interfaces
	takings       atomic.Uint32       // counts the changes to the ports that the host has taken
	stopFollowing func()

	slots   []slot
	choices vector.PerInterface[[]uint16] // the slots that serve each outside interface

	portQuota, flowQuota int
	sessions             []sessionCount // by worker; kept up only while there is a limit
	journal              *journal.Journal
}

// slot is an address with ports. Its number stays the same from pool to pool.
type slot struct {
	*address
	external *externalAddress // nil once it has left the pool
}

type sessionCount struct {
	atomic.Int64
	_ [56]byte
}

// serves reports whether a slot is for what leaves by an interface.
func (s *slot) serves(out vector.Interface) bool {
	return s.external != nil && (s.external.uplink == anyUplink || s.external.uplink == out)
}

// newPool returns nil if there is no NAT.
func newPool(b *control.Build, s *Settings, host *Host) (*pool, error) {
	previous := cmp.Or(control.Shared[pool](b.Previous), &pool{sessions: make([]sessionCount, b.Engine.Workers())})
	if len(s.realms) == 0 {
		b.OnCommit(previous.close)
		return nil, nil
	}
	p := &pool{settings: s, addressOf: firstAddresses(ip.Running(b.Running)), sessions: previous.sessions, journal: previous.journal}
	p.paired = pairedAddresses(ip.Running(b.Running), host)
	p.vrfs, p.vrfOf = ip.VRFs(b.Config), map[vector.Interface]vector.VRF{}
	for i := range s.realms {
		p.vrfOf[i] = ip.VRFOf(b.Config, i)
	}
	if p.tabled = previous.tabled || len(p.vrfs) > 1; p.sameAs(previous) {
		return previous, nil
	}
	b.OnCommit(previous.retire)
	for i, realm := range s.realms {
		*p.boundary.At(i) = realm
	}
	p.portQuota = cmp.Or(s.portQuota, 8*s.blockSize, math.MaxInt32)
	p.flowQuota = cmp.Or(s.flowQuota, 4*p.portQuota)
	if err := p.listExternals(b.Config); err != nil {
		return nil, err
	}
	p.followHost(b, host, previous)
	return p, cmp.Or(p.fillSlots(b, previous.slots), p.openJournal(b))
}

func (p *pool) sameAs(other *pool) bool {
	return p.settings == other.settings && maps.Equal(p.addressOf, other.addressOf) && maps.Equal(p.paired, other.paired) &&
		slices.Equal(p.vrfs, other.vrfs) && maps.Equal(p.vrfOf, other.vrfOf)
}

func (p *pool) hasVRF(vrf vector.VRF) bool {
	_, found := slices.BinarySearch(p.vrfs, vrf)
	return found
}

func pairedAddresses(router *ip.Router, host *Host) map[netip.Addr]bool {
	all := map[netip.Addr]bool{}
	for i, paired := range host.Paired {
		for _, p := range router.Addresses(i) {
			if paired && p.Addr().Is4() {
				all[p.Addr()] = true
			}
		}
	}
	return all
}

func firstAddresses(router *ip.Router) map[vector.Interface]netip.Addr {
	first := map[vector.Interface]netip.Addr{}
	for _, link := range router.Links.All {
		for _, p := range slices.Backward(router.Addresses(link.ID)) {
			if p.Addr().Is4() {
				first[link.ID] = p.Addr()
			}
		}
	}
	return first
}

// fillSlots keeps the addresses that go on, and those that still have subscribers, and adds the new.
func (p *pool) fillSlots(b *control.Build, previous []slot) error {
	p.slots = make([]slot, len(previous))
	var free []int
	for i, old := range previous {
		if old.address == nil || old.external == nil && old.subscribers.Load()+old.hostFlows.Load() == 0 {
			if free = append(free, i); old.address != nil {
				b.OnCommit(old.memory.Free)
			}
			continue
		}
		p.slots[i].address = old.address
		if e := p.find(old.number); old.external != nil && e != nil && e.dynamic && old.blockSize == p.settings.blockSize {
			p.slots[i].external, e.ports, e.slot = e, old.address, uint16(i)
		}
	}
	pages := vector.Dense
	if len(p.settings.addresses) > 256 { // 2 MB for each might be far more than is used
		pages = vector.Sparse
	}
	for i := range p.list {
		e := &p.list[i]
		if !e.dynamic || e.ports != nil {
			continue
		}
		if len(free) == 0 {
			free, p.slots = append(free, len(p.slots)), append(p.slots, slot{})
		}
		if free[0] >= maxSlots {
			return errors.New("addresses that have left the NAT pool still have subscribers; try again in a few minutes")
		}
		var err error
		if e.ports, err = newAddress(e.number, p.settings.blockSize, pages); err != nil {
			return err
		}
		b.OnAbort(e.ports.memory.Free)
		p.slots[free[0]], e.slot, free = slot{e.ports, e}, uint16(free[0]), free[1:]
	}
	for out, realm := range p.settings.realms {
		for _, e := range p.list {
			if realm == track.Outside && e.dynamic && p.slots[e.slot].serves(out) {
				*p.choices.At(out) = append(*p.choices.At(out), e.slot)
			}
		}
	}
	return nil
}

func (p *pool) openJournal(b *control.Build) (err error) {
	switch {
	case p.settings.blockSize == 0 || p.journal != nil:
		return nil
	case b.StateDir == "":
		return errors.New("port blocks are logged in the state directory; give `weft run` a --state-dir")
	}
	open := journal.Open
	if control.Shared[control.Succession](b.Running) != nil {
		open = journal.Succeed
	}
	if p.journal, err = open(b.StateDir, b.Engine, b.Log); err != nil {
		return fmt.Errorf("cannot log port blocks: %w", err)
	}
	b.OnAbort(p.journal.Close)
	return nil
}

// retire is called once no worker has the pool.
func (p *pool) retire() {
	if p.stopFollowing != nil {
		p.stopFollowing()
	}
}

// close is called once no worker has the pool, or any that follows from it.
func (p *pool) close() {
	p.retire()
	for _, s := range p.slots {
		if s.address != nil {
			s.memory.Free()
		}
	}
	if p.journal != nil {
		p.journal.Close()
	}
}

func (s *Settings) largestSegment(link *iface.Link) uint16 {
	switch s.mss {
	case noClamping:
		return math.MaxUint16
	case clampToMTU:
		return uint16(min(link.MTU, math.MaxUint16) - vector.IP4Len - vector.TCPLen)
	}
	return uint16(s.mss)
}
