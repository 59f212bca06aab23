package vector

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
)

// Hasher hashes under a secret key, so that senders cannot choose inputs that collide.
type Hasher struct{ k0, k1, k2 uint64 }

// NewHasher derives a key from a seed. Tables that must not share collisions give different purposes.
func NewHasher(seed [32]byte, purpose string) Hasher {
	for i := range len(purpose) {
		seed[i%len(seed)] ^= purpose[i]
	}
	source := rand.NewChaCha8(seed)
	return Hasher{source.Uint64(), source.Uint64(), source.Uint64() | 1}
}

// Pair hashes two words.
func (h *Hasher) Pair(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a^h.k0, b^h.k1)
	hi, lo = bits.Mul64(hi^lo, h.k2)
	return hi ^ lo
}

// Address hashes an IPv6 address.
func (h *Hasher) Address(a *[16]byte) uint64 {
	return h.Pair(binary.LittleEndian.Uint64(a[:]), binary.LittleEndian.Uint64(a[8:]))
}

// Scale maps the top half of a hash evenly onto 0 to n-1.
func Scale(hash uint64, n uint32) uint32 { return uint32(hash >> 32 * uint64(n) >> 32) }
