package conntrack

import (
	"errors"
	"unsafe"

	"weft/vector"
	"weft/vector/index"
	"weft/vector/record"
)

// ID numbers an entry of a table, from 1.
type ID uint32

// MaxFlows is the most flows that a table can hold.
const MaxFlows = 1 << 28

// Table is a bounded set of flows. It lives outside the Go heap, and takes memory as it fills.
// An entry is spread over parallel arrays, so that a packet touches only what it needs.
type Table struct {
	// Timeouts may be replaced at any time. A flow takes the new value with its next packet.
	// The second set is for translated flows.
	Timeouts [2]Timeouts
	// Unbound is told of each translated flow that goes, and of the second in which it ended.
	Unbound func(b Binding, second int64)
	// Ended, if set, is told once of each flow that ends, while its entry can still be read.
	Ended func(id ID, why Ending, at int64)
	// Slicing says that flows are accounted for by [Table.Cut], which the counts of restored ones have been.
	Slicing bool
	// Evicted counts the flows that have been removed to make room.
	Evicted uint64
	// History keeps observed flows from expiring, and keeps them listed when their ports are used again.
	History bool

	hasher  vector.Hasher
	index   index.Index
	flows   vector.Array[Flow]
	details vector.Array[detail]
	wide    vector.Array[wide]
	carries vector.Array[[2]count]
	owners  vector.Array[uint32] // of translated flows
	cookies vector.Array[uint32] // of proxied flows
	marks   vector.Array[mark]   // of flows that have outlasted a slice

	crossings  crossings
	expendable [2]idSet // the second has the translated flows
	hand       ID

	live    int
	highest ID // no entry past it has ever been used
	free    ID
	swept   ID
	now     int64
	second  int64
	tick    uint32
	scanned Record
	watches record.Watches

	forSieves view
}

// NewTable makes a table for up to limit flows.
func NewTable(limit int, hasher vector.Hasher, pages vector.Pages) (*Table, error) {
	t := &Table{Timeouts: [2]Timeouts{DefaultTimeouts(), TranslatedTimeouts()}, hasher: hasher}
	var errs [11]error
	t.index, errs[0] = index.New(limit, pages)
	t.flows, errs[1] = vector.NewArray[Flow](limit+1, vector.Dense)
	t.details, errs[2] = vector.NewArray[detail](limit+1, vector.Dense)
	t.wide, errs[3] = vector.NewArray[wide](limit+1, vector.Dense)
	t.carries, errs[4] = vector.NewArray[[2]count](limit+1, vector.Sparse)
	t.owners, errs[5] = vector.NewArray[uint32](limit+1, vector.Dense)
	t.cookies, errs[6] = vector.NewArray[uint32](limit+1, vector.Sparse)
	t.expendable[0], errs[7] = newIDSet(limit)
	t.expendable[1], errs[8] = newIDSet(limit)
	t.crossings, errs[9] = newCrossings()
	t.marks, errs[10] = vector.NewArray[mark](limit+1, vector.Sparse)
	if err := errors.Join(errs[:]...); err != nil {
		t.Release()
		return nil, err
	}
	t.forSieves = view{
		flows: &t.flows.Items[0], wide: &t.wide.Items[0], buckets: &t.index.Items[0], size: uint32(len(t.index.Items)),
		details: &t.details.Items[0], hasher: newKeyHasher(hasher),
	}
	return t, nil
}

// Release frees the table's memory.
func (t *Table) Release() {
	t.index.Free()
	t.flows.Free()
	t.details.Free()
	t.wide.Free()
	t.carries.Free()
	t.owners.Free()
	t.cookies.Free()
	t.marks.Free()
	t.crossings.free()
	t.expendable[0].free()
	t.expendable[1].free()
}

// BytesPerFlow is the most memory that a flow takes in a full table. That is a proxied flow of
// IPv6, which has no owner; its bits in the sets of expendable flows fit in the rounding. A flow
// that outlasts a [Slice] takes 40 more.
const BytesPerFlow = int(unsafe.Sizeof(Flow{}) + unsafe.Sizeof(detail{}) + unsafe.Sizeof(wide{}) +
	unsafe.Sizeof([2]count{}) + unsafe.Sizeof(uint32(0)) + index.BytesPerEntry)

// Len returns the number of entries in use, among them any expired ones not yet swept.
func (t *Table) Len() int { return t.live }

// Limit returns the most flows that the table can hold.
func (t *Table) Limit() int { return len(t.flows.Items) - 1 }

// Flow returns an entry.
func (t *Table) Flow(id ID) *Flow { return &t.flows.Items[id] }

// Tuple returns the tuple of a flow's first packet.
func (t *Table) Tuple(id ID) Tuple {
	return t.Flow(id).key.tuple(&t.wide.Items[id], uint8(t.Flow(id).flags))
}

// Open makes a flow for row r, which has none, and counts the packet. It returns 0 if there is no
// room, and no flow to evict.
func (t *Table) Open(l *Lookup, v *vector.Vector, r vector.Row) ID {
	t.Sweep(sweepPerOpen)
	if t.live == t.Limit() && !t.Evict(false) {
		return 0
	}
	id := t.allocate()
	f, key := t.Flow(id), l.keys[r]
	*f = Flow{key: key, flags: flags(l.flip[r]), state: OtherUnreplied}
	t.details.Items[id] = detail{first: v.Time[r]}
	if key.six() {
		t.wide.Items[id] = l.wide[r]
	}
	t.index.Add(l.homes.At(r), uint32(id))
	l.Flow[r] = id

	doubtful := false
	switch key.proto() {
	case vector.ProtoTCP:
		c, s := &t.details.Items[id].tcp, segmentOf(v, r)
		f.state = c.start(&s)
		c.peers[Original].seen = s.flags
		doubtful = f.state == Established
	case vector.ProtoUDP:
		f.state = UDPUnreplied
	case vector.ICMPProto(v.Flags[r]):
		f.state = ICMPUnreplied
	}
	t.refresh(f, doubtful)
	t.count(id, f, Original, v, r)
	t.grade(id, f)
	return id
}

func (t *Table) allocate() (id ID) {
	if t.free != 0 {
		id, t.free = t.free, ID(t.Flow(t.free).deadline)
	} else {
		t.highest++
		id = t.highest
	}
	t.live++
	return id
}

// Remove deletes a flow without reporting its end.
func (t *Table) Remove(id ID) {
	f := t.Flow(id)
	if !f.has(retired) {
		t.index.Delete(t.home(f.key), uint32(id))
	}
	t.unbind(id)
	t.expendable[f.flags&translated/translated].set(id, false)
	if f.has(carried) {
		t.carries.Items[id] = [2]count{}
	}
	*f = Flow{deadline: uint32(t.free)}
	t.free = id
	t.live--
	t.watches.Changed(uint32(id))
}

func (t *Table) unbind(id ID) {
	if b, ok := t.Binding(id); ok {
		t.Unbound(b, t.second+int64(min(int32(t.Flow(id).deadline-t.tick), 0)))
	}
}

// MoveTo moves as many flows as fit into another table, which is empty. Expendable ones go last.
func (t *Table) MoveTo(other *Table) {
	other.now, other.second, other.tick, other.Unbound, other.Evicted = t.now, t.second, t.tick, t.Unbound, t.Evicted
	for _, expendable := range [...]bool{false, true} {
		for from := ID(1); from <= t.highest; from++ {
			switch f := t.Flow(from); {
			case f.expendable() != expendable:
			case t.listed(f) && other.live < other.Limit():
				t.copyTo(other, from)
			default:
				t.report(from, Evicted)
				t.unbind(from)
			}
		}
	}
	t.crossings, other.crossings = other.crossings, t.crossings
}

func (t *Table) copyTo(other *Table, from ID) {
	f, id := t.Flow(from), other.allocate()
	*other.Flow(id), other.details.Items[id] = *f, t.details.Items[from]
	if f.key.six() {
		other.wide.Items[id] = t.wide.Items[from]
	}
	if f.has(carried) {
		other.carries.Items[id] = t.carries.Items[from]
	}
	if f.has(translated) {
		other.owners.Items[id] = t.owners.Items[from]
	}
	if f.has(proxied) {
		other.cookies.Items[id] = t.cookies.Items[from]
	}
	if f.has(marked) {
		other.marks.Items[id] = t.marks.Items[from]
	}
	if !f.has(retired) {
		other.index.Add(other.home(f.key), uint32(id))
	}
	other.grade(id, f)
}
