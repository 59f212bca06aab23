package conntrack

import "weft/vector"

// keyHasher hashes keys with multiplications of 32 bits, which a kernel does eight at a time. The
// first step is NH, from UMAC: whichever two keys a sender picks, they collide under only one secret
// in 2^32. The rest spreads the result.
type keyHasher struct {
	offsets [4]uint32
	factors [3]uint32
}

func newKeyHasher(secret vector.Hasher) (h keyHasher) {
	for i := range h.offsets {
		h.offsets[i] = uint32(secret.Pair(0, uint64(i)))
	}
	for i := range h.factors {
		h.factors[i] = uint32(secret.Pair(1, uint64(i))) | 1
	}
	return h
}

// sum and spread are the two steps, apart so that each is inlined.
func (h *keyHasher) sum(k Key) uint64 {
	return uint64(uint32(k.lo)+h.offsets[0])*uint64(uint32(k.lo>>32)+h.offsets[1]) +
		uint64(uint32(k.hi)+h.offsets[2])*uint64(uint32(k.hi>>32)+h.offsets[3])
}

func (h *keyHasher) spread(sum uint64) uint64 {
	high := uint32(sum>>32) * h.factors[0]
	x := (high ^ high>>15 + uint32(sum)) * h.factors[1]
	x ^= x >> 16
	return uint64(x*h.factors[2])<<32 | uint64(x^high>>24)
}
