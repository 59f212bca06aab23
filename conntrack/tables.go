package conntrack

import (
	"errors"

	"weft/vector"
	"weft/vector/index"
)

// Each end of a flow lies in a VRF. A key has room for one, above its zone. If the two differ, it has
// the number of the pair in their place.

// Ends is the VRFs of each row's source, and of its destination.
type Ends [2][vector.Size]vector.VRF

// maxCrossings is how many ordered pairs of VRFs can ever have had flows in one table.
const maxCrossings = 1<<16 - 1

type crossings struct {
	pairs vector.Slab[[2]vector.VRF]
	index index.Index
}

func newCrossings() (c crossings, err error) {
	var errs [2]error
	c.pairs, errs[0] = vector.NewSlab[[2]vector.VRF](maxCrossings)
	c.index, errs[1] = index.New(maxCrossings, vector.Sparse)
	return c, errors.Join(errs[:]...)
}

func (c *crossings) free() {
	c.pairs.Free()
	c.index.Free()
}

// crossing returns the number of a pair, or 0 if there are too many.
func (t *Table) crossing(pair [2]vector.VRF) uint32 {
	c := &t.crossings
	home := c.index.Home(t.hasher.Pair(uint64(pair[0]), uint64(pair[1])))
	for n := range c.index.Candidates(home) {
		if *c.pairs.At(n) == pair {
			return n
		}
	}
	n := c.pairs.Take()
	if n != 0 {
		*c.pairs.At(n) = pair
		c.index.Add(home, n)
	}
	return n
}

// place puts the lesser and the greater end of a key, which are in VRF 0, in others.
func (t *Table) place(k *Key, lesser, greater vector.VRF) (ok bool) {
	if lesser == greater {
		k.hi |= uint64(lesser) << 1
		return true
	}
	n := t.crossing([2]vector.VRF{lesser, greater})
	k.lo, k.hi = k.lo|kindCrossing, k.hi|uint64(n)
	return n != 0
}

// vrfOf returns the VRF of a key's lesser end for 0, and of its greater for 1.
func (t *Table) vrfOf(k Key, end uint8) vector.VRF {
	if k.lo&kindCrossing != 0 {
		return t.crossings.pairs.At(uint32(uint16(k.hi)))[end&1]
	}
	return vector.VRF(k.hi) >> 1
}

func (k Key) zone() Zone {
	if k.lo&kindCrossing != 0 {
		return 0
	}
	return Zone(k.hi & 1)
}

// Endpoint returns one side of the key of row r, which is IPv4, with its VRF.
func (t *Table) Endpoint(l *Lookup, r vector.Row, side vector.Side) vector.Endpoint {
	return t.endpoint(l.keys[r], l.flip[r]^uint8(side))
}

func (t *Table) endpoint(k Key, end uint8) vector.Endpoint {
	return k.endpoint(end).In(t.vrfOf(k, end))
}

// GuessIn is [Table.Guess] for rows that may be of any VRF. Only in zone 0 may a row's ends differ.
func (t *Table) GuessIn(l *Lookup, v *vector.Vector, rows []vector.Row, zone Zone, ends *Ends) {
	l.varied = false
	t.keyRest(l, v, t.sieveKeys(l, v, rows, zone), zone)
	for _, r := range rows {
		lesser := l.flip[r] & 1
		if l.Role[r] == Error { // it goes against the packet that it quotes
			lesser ^= 1
		}
		if l.Role[r] != Keyless && !t.place(&l.keys[r], ends[lesser][r], ends[lesser^1][r]) {
			l.Role[r], l.keys[r], l.varied = Keyless, noKey, true
		}
	}
	t.guessRest(l, rows, rows)
}
