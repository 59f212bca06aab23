package reassembly

import (
	"errors"

	"weft/dataplane"
	"weft/vector"
	"weft/vector/index"
)

// What one worker can hold. Fragments are copied here, so that no flood of them takes a buffer from
// other traffic, and the oldest datagram makes way, so that none blocks those that do complete.
const (
	maxDatagrams = 4096
	maxCells     = 8192
	cellSize     = 1536
	maxFragments = 256 // of one datagram
)

type key struct {
	src, dst [16]byte
	id       uint32
	in       vector.Interface // so that a fragment from one side cannot join a datagram from another
	vrf      vector.VRF       // for the router's own
	proto    uint8            // for IPv4
	six      uint8
}

// datagram is the fragments that have come so far.
type datagram struct {
	key
	hash          uint64
	began         int64
	older, newer  uint32
	pieces, head  uint32 // the cells of the data, in order of offset, and those of the first fragment's headers
	fragments     int
	received, end int // bytes of data, and the furthest that any reaches
	ended         bool
	captured      int // how far the data is whole, if a capture has cut a fragment
	headersLen    int
	longest       int
	whole         bool           // the longest fragment may not be divided
	onWire        int            // the IP lengths of all
	marks         uint8          // a bit for each ECN codepoint among them
	doom          dataplane.Edge // if not 0, why it was given up; its later fragments are dropped too
}

// cell is part of a fragment.
type cell struct {
	next     uint32
	from, to int32 // within the datagram's data
	first    bool  // it starts its fragment
	ends     int32 // where that fragment does
	bytes    [cellSize]byte
}

// queue is datagrams in order of age.
type queue struct {
	oldest, newest uint32
	length         int
}

type store struct {
	hasher    vector.Hasher
	index     index.Index
	datagrams vector.Slab[datagram]
	cells     vector.Slab[cell]
	queues    [2]queue // by IP version, since their timeouts differ
}

func newStore(seed [32]byte) (*store, error) {
	s := &store{hasher: vector.NewHasher(seed, "fragments")}
	var errs [3]error
	s.index, errs[0] = index.New(maxDatagrams, vector.Sparse)
	s.datagrams, errs[1] = vector.NewSlab[datagram](maxDatagrams)
	s.cells, errs[2] = vector.NewSlab[cell](maxCells)
	return s, errors.Join(errs[:]...)
}

func (s *store) Release() {
	s.index.Free()
	s.datagrams.Free()
	s.cells.Free()
}

// find returns the datagram of a key, which it starts if need be. There must be room for one.
func (s *store) find(k *key, now int64) uint32 {
	hash := s.hasher.Pair(s.hasher.Pair(s.hasher.Address(&k.src), s.hasher.Address(&k.dst)), uint64(k.id)<<32|uint64(k.in)<<8|uint64(k.proto))
	for id := range s.index.Candidates(s.index.Home(hash)) {
		if s.datagrams.At(id).key == *k {
			return id
		}
	}
	id, q := s.datagrams.Take(), &s.queues[k.six]
	*s.datagrams.At(id) = datagram{key: *k, hash: hash, began: now, older: q.newest, captured: maxLength}
	s.index.Add(s.index.Home(hash), id)
	if q.length++; q.newest == 0 {
		q.oldest = id
	} else {
		s.datagrams.At(q.newest).newer = id
	}
	q.newest = id
	return id
}

// makeRoom evicts until there is room for a datagram and for a fragment of the given length.
func (s *store) makeRoom(b *dataplane.Batch, length int) {
	for s.datagrams.Room() == 0 || s.cells.Room() < length/cellSize+2 {
		longer := &s.queues[0]
		if s.queues[1].length > longer.length {
			longer = &s.queues[1]
		}
		s.abandon(b, longer.oldest, evicted)
	}
}

// abandon removes a datagram, and counts its fragments as dropped.
func (s *store) abandon(b *dataplane.Batch, id uint32, why dataplane.Edge) {
	b.WriteOff(why, s.datagrams.At(id).fragments)
	s.remove(id)
}

func (s *store) remove(id uint32) {
	d := s.datagrams.At(id)
	q := &s.queues[d.six]
	if q.length--; d.older == 0 {
		q.oldest = d.newer
	} else {
		s.datagrams.At(d.older).newer = d.newer
	}
	if d.newer == 0 {
		q.newest = d.older
	} else {
		s.datagrams.At(d.newer).older = d.older
	}
	s.empty(d)
	s.index.Delete(s.index.Home(d.hash), id)
	s.datagrams.Put(id)
}

func (s *store) empty(d *datagram) {
	for _, id := range [...]uint32{d.pieces, d.head} {
		for ; id != 0; id = s.cells.At(id).next {
			s.cells.Put(id)
		}
	}
	d.pieces, d.head, d.fragments = 0, 0, 0
}

// place returns the link at which data from one offset to another belongs, or nil and whether what
// is in the way is just that fragment again.
func (s *store) place(d *datagram, from, to int) (link *uint32, duplicate bool) {
	for link = &d.pieces; *link != 0; link = &s.cells.At(*link).next {
		if c := s.cells.At(*link); int(c.from) >= to {
			break
		} else if int(c.to) > from {
			return nil, c.first && int(c.from) == from && int(c.ends) == to
		}
	}
	return link, false
}

// insert copies data that reaches from one offset to another. A capture may lack the end of it.
func (s *store) insert(link *uint32, data []byte, from, to int) {
	for at := from; at < to; at += cellSize {
		id := s.cells.Take()
		c := s.cells.At(id)
		c.next, c.from, c.to, c.first, c.ends = *link, int32(at), int32(min(at+cellSize, to)), at == from, int32(to)
		copy(c.bytes[:], data[min(at-from, len(data)):])
		*link, link = id, &c.next
	}
}

// gather copies a list of cells to their offsets in out, as far as that reaches.
func (s *store) gather(id uint32, out []byte) {
	for ; id != 0; id = s.cells.At(id).next {
		c := s.cells.At(id)
		copy(out[min(int(c.from), len(out)):], c.bytes[:c.to-c.from])
	}
}
