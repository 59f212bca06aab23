package tunnel

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"weft/vector"
)

// Index finds tunnels of one IP version by what their packets carry. Only the configuration adds
// to it, so its hash need not be secret.
type Index struct {
	slots []Slot // a power of two of them, and then one for each entry, so that no search wraps round
	shift uint64
}

// Slot is a place in an [Index].
type Slot struct {
	Addresses, Rest uint64
	Tunnel          *Tunnel
	_               uint64
}

// Multiplier spreads keys over an index.
const Multiplier = 0x9e3779b97f4a7c15

// Rest returns the part of a key that is not addresses.
func Rest(vrf vector.VRF, service uint16, id uint32) uint64 {
	return uint64(vrf)<<48 | uint64(service)<<32 | uint64(id)
}

func newIndex(entries int) Index {
	size := bits.Len(uint(entries)) + 2
	return Index{make([]Slot, 1<<size+entries), uint64(64 - size)}
}

// digest is the addresses themselves, if they are IPv4.
func digest(addresses []byte) (word uint64) {
	for ; len(addresses) >= 8; addresses = addresses[8:] {
		word = bits.RotateLeft64(word*Multiplier, 32) ^ binary.LittleEndian.Uint64(addresses)
	}
	return word
}

func (x *Index) slot(addresses []byte, rest uint64) *Slot {
	word := digest(addresses)
	for i := (bits.RotateLeft64(word*Multiplier, 32) ^ rest) * Multiplier >> (x.shift & 63); ; i++ {
		s := &x.slots[i]
		if s.Tunnel == nil || s.Addresses == word && s.Rest == rest && (len(addresses) == 8 || bytes.Equal(s.Tunnel.inbound, addresses)) {
			return s
		}
	}
}

func (x *Index) add(t *Tunnel, rest uint64) {
	*x.slot(t.inbound, rest) = Slot{Addresses: digest(t.inbound), Rest: rest, Tunnel: t}
}

// Find returns the tunnel whose far and near address row r has, or nil.
func (x *Index) Find(v *vector.Vector, r vector.Row, service uint16, id uint32) *Tunnel {
	return x.slot(addressPair(v, r), Rest(v.VRF[r], service, id)).Tunnel
}

func addressPair(v *vector.Vector, r vector.Row) []byte {
	if v.Flags[r]&vector.Six != 0 {
		return v.IP6(r)[8:]
	}
	return v.IP4(r)[12:]
}
