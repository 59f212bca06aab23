package nat

import (
	"time"

	"weft/dataplane"
	"weft/nodes/ip"
	"weft/nodes/nat/journal"
)

// restSeconds is how long a block stays with its subscriber after its last mapping has ended, so that
// no port passes straight to another (RFC 6888 REQ-8).
const restSeconds = 120

// block is a run of ports, in all protocols, that one subscriber has.
type block struct {
	since    int64 // nanoseconds
	lastUsed int64 // the second in which its latest mapping ended
	queuedAt int64 // what that was when it was queued as idle; 0 unless it is in the queue
	owner    uint32
	nextIdle blockID
	next     uint16 // of its subscriber's, from 1
	used     [spaces]uint16
}

// blockID is a slot above the number of one of its blocks, from 1.
type blockID uint32

// idleBlocks is a queue of the blocks that have been without mappings.
type idleBlocks struct{ first, last blockID }

func (t *translator) block(id blockID) *block { return &t.slots[id>>16].blocks[uint16(id)-1] }

func (a *address) portsOf(n uint16) (low, high int) {
	return firstPort + int(n-1)*a.blockSize, firstPort + int(n)*a.blockSize
}

// portInBlock claims a port in one of a subscriber's blocks, or in a new one. It returns -1 if it cannot.
func (t *translator) portInBlock(owner uint32, s space, hash uint64, inside uint16, now int64) (port int, why ip.Refusal) {
	sub := t.subscriber(owner)
	from := &t.slots[sub.slot]
	for n := sub.newest; ; {
		if n == 0 {
			if int(sub.blocks)*from.blockSize >= t.portQuota {
				return -1, ip.OverQuota
			} else if !t.addBlock(owner, hash<<8, now) {
				return -1, ip.NoPortBlock
			}
			n = sub.newest
		}
		k := &from.blocks[n-1]
		if int(k.used[s]) < from.blockSize {
			low, high := from.portsOf(n)
			if port := from.claimPort(s, from.external.bars(s), low, high, hash, inside); port >= 0 {
				k.used[s]++
				return port, 0
			}
		}
		n = k.next
	}
}

func (t *translator) record(a *address, n uint16, sub *subscriber) journal.Record {
	low, high := a.portsOf(n)
	return journal.Record{
		Start: a.blocks[n-1].since, Subscriber: sub.inside.Address(), Table: sub.inside.VRF(),
		Address: a.number, First: uint16(low), Last: uint16(high - 1),
	}
}

// addBlock gives a subscriber a block, unless there is none or that cannot be logged.
func (t *translator) addBlock(owner uint32, hash uint64, now int64) bool {
	sub := t.subscriber(owner)
	a := t.slots[sub.slot].address
	n := uint16(claim(a.blocksTaken[:], nil, 0, dynamicPorts/a.blockSize, hash, ^uint64(0)) + 1)
	if n == 0 {
		return false
	}
	a.blocks[n-1] = block{since: now, lastUsed: now / int64(time.Second), owner: owner, next: sub.newest}
	record := t.record(a, n, sub)
	if !t.journal.Push(t.worker, record) {
		unclaim(a.blocksTaken[:], int(n-1))
		return false
	}
	t.reportBlock(record)
	sub.newest, sub.blocks = n, sub.blocks+1
	t.saved.watches.Changed(owner)
	t.queueIdle(blockID(sub.slot)<<16 | blockID(n)) // static mappings may have all of its ports
	return true
}

func (t *translator) leaveBlock(id mappingID, second int64) {
	ref := blockID(id.slot())<<16 | blockID((int(id.port())-firstPort)/t.slots[id.slot()].blockSize+1)
	k := t.block(ref)
	k.used[id.space()]--
	if k.lastUsed = max(k.lastUsed, second); k.used == [spaces]uint16{} && k.queuedAt == 0 {
		t.queueIdle(ref)
	}
}

func (t *translator) queueIdle(id blockID) {
	k := t.block(id)
	if k.queuedAt, k.nextIdle = max(k.lastUsed, 1), 0; t.idle.first == 0 {
		t.idle.first = id
	} else {
		t.block(t.idle.last).nextIdle = id
	}
	t.idle.last = id
}

// returnBlocks takes back some of those that have rested.
func (t *translator) returnBlocks(b *dataplane.Batch) {
	const perRound = 32
	for range perRound {
		id := t.idle.first
		if id == 0 {
			return
		}
		k := t.block(id)
		next, inUse := k.nextIdle, k.used != [spaces]uint16{}
		switch {
		case inUse:
			t.idle.first, k.queuedAt = next, 0
		case k.lastUsed > k.queuedAt:
			t.idle.first = next
			t.queueIdle(id)
		case b.Now/int64(time.Second) <= k.lastUsed+restSeconds || !t.returnBlock(id):
			return
		default:
			t.idle.first = next
		}
	}
	b.StayAwake()
}

func (t *translator) returnBlock(id blockID) bool {
	a, n, k := t.slots[id>>16].address, uint16(id), t.block(id)
	owner, sub := k.owner, t.subscriber(k.owner)
	record := t.record(a, n, sub)
	if record.End = (k.lastUsed + restSeconds + 1) * int64(time.Second); !t.journal.Push(t.worker, record) {
		return false
	}
	t.reportBlock(record)
	link := &sub.newest
	for *link != n {
		link = &a.blocks[*link-1].next
	}
	*link, sub.blocks = k.next, sub.blocks-1
	t.saved.watches.Changed(owner)
	unclaim(a.blocksTaken[:], int(n-1))
	t.dismissIfIdle(owner)
	return true
}
