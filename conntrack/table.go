package conntrack

import (
	"errors"
	"unsafe"

	"weft/vector"
)

// ID numbers an entry of a table, from 1.
type ID uint32

// MaxFlows is the most flows that a table can hold.
const MaxFlows = 1 << 28

// Table is a bounded set of flows. It lives outside the Go heap, and takes memory as it fills.
// An entry is spread over parallel arrays, so that a packet touches only what it needs.
type Table struct {
	// Timeouts may be replaced at any time. A flow takes the new value with its next packet.
	Timeouts Timeouts
	// History keeps observed flows from expiring, and keeps them listed when their ports are used again.
	History bool

	hasher  vector.Hasher
	buckets vector.Array[bucket]
	flows   vector.Array[Flow]
	details vector.Array[detail]
	wide    vector.Array[wide]
	carries vector.Array[[2]count]

	live    int
	highest ID // no entry past it has ever been used
	free    ID
	swept   ID
	second  int64
	tick    uint32
}

// NewTable makes a table for up to limit flows.
func NewTable(limit int, hasher vector.Hasher, pages vector.Pages) (*Table, error) {
	t := &Table{Timeouts: DefaultTimeouts(), hasher: hasher}
	var errs [5]error
	t.buckets, errs[0] = vector.NewArray[bucket](limit/flowsPerBucket+1, pages)
	t.flows, errs[1] = vector.NewArray[Flow](limit+1, vector.Dense)
	t.details, errs[2] = vector.NewArray[detail](limit+1, vector.Dense)
	t.wide, errs[3] = vector.NewArray[wide](limit+1, vector.Dense)
	t.carries, errs[4] = vector.NewArray[[2]count](limit+1, vector.Sparse)
	if err := errors.Join(errs[:]...); err != nil {
		t.Release()
		return nil, err
	}
	return t, nil
}

// Release frees the table's memory.
func (t *Table) Release() {
	t.buckets.Free()
	t.flows.Free()
	t.details.Free()
	t.wide.Free()
	t.carries.Free()
}

// BytesPerFlow is the most memory that a flow takes in a full table.
const BytesPerFlow = int(unsafe.Sizeof(Flow{}) + unsafe.Sizeof(detail{}) + unsafe.Sizeof(wide{}) +
	unsafe.Sizeof([2]count{}) + unsafe.Sizeof(bucket{})/flowsPerBucket + 1)

// Len returns the number of entries in use, among them any expired ones not yet swept.
func (t *Table) Len() int { return t.live }

// Limit returns the most flows that the table can hold.
func (t *Table) Limit() int { return len(t.flows.Items) - 1 }

// Flow returns an entry.
func (t *Table) Flow(id ID) *Flow { return &t.flows.Items[id] }

// Tuple returns the tuple of a flow's first packet.
func (t *Table) Tuple(id ID) Tuple { return t.Flow(id).key.tuple(&t.wide.Items[id], t.Flow(id).flip) }

// Open makes a flow for row r, which has none, and counts the packet. It returns 0 if there is no room.
func (t *Table) Open(l *Lookup, v *vector.Vector, r vector.Row) ID {
	t.Sweep(sweepPerOpen)
	id := t.allocate()
	if id == 0 {
		return 0
	}
	f, key := t.Flow(id), l.keys[r]
	*f = Flow{key: key, flip: l.flip[r], state: OtherUnreplied}
	t.details.Items[id] = detail{first: v.Time[r]}
	if key.six() {
		t.wide.Items[id] = l.wide[r]
	}
	t.index(id, l.bucket[r], l.tags[r])
	l.Flow[r] = id

	doubtful := false
	switch key.proto() {
	case vector.ProtoTCP:
		f.state = t.details.Items[id].tcp.start(new(segmentOf(v, r)))
		doubtful = f.state == Established
	case vector.ProtoUDP:
		f.state = UDPUnreplied
	case vector.ICMPProto(v.Flags[r]):
		f.state = ICMPUnreplied
	}
	t.refresh(f, doubtful)
	t.count(id, f, Original, v, r)
	return id
}

func (t *Table) allocate() (id ID) {
	switch {
	case t.free != 0:
		id, t.free = t.free, ID(t.Flow(t.free).deadline)
	case int(t.highest) < t.Limit():
		t.highest++
		id = t.highest
	default:
		return 0
	}
	t.live++
	return id
}

// Remove deletes a flow.
func (t *Table) Remove(id ID) {
	f := t.Flow(id)
	if !f.retired {
		t.unindex(id)
	}
	if f.carried {
		t.carries.Items[id] = [2]count{}
	}
	*f = Flow{deadline: uint32(t.free)}
	t.free = id
	t.live--
}

// End makes way for a new flow of the same key.
func (t *Table) End(id ID) {
	if !t.Flow(id).lasting {
		t.Remove(id)
		return
	}
	t.unindex(id)
	t.Flow(id).retired = true
}

// MoveTo copies as many flows as fit into another table, which is empty.
func (t *Table) MoveTo(other *Table) {
	other.second, other.tick = t.second, t.tick
	for from := ID(1); from <= t.highest && other.live < other.Limit(); from++ {
		f := t.Flow(from)
		if !t.listed(f) {
			continue
		}
		id := other.allocate()
		*other.Flow(id), other.details.Items[id] = *f, t.details.Items[from]
		if f.key.six() {
			other.wide.Items[id] = t.wide.Items[from]
		}
		if f.carried {
			other.carries.Items[id] = t.carries.Items[from]
		}
		if !f.retired {
			at, tag := other.home(f.key)
			other.index(id, at, tag)
		}
	}
}
