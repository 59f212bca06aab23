package window

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"weft/vector/record"
)

// MaxExact is the most distinct values that are counted exactly.
const MaxExact = 1024

const precision, registers = 13, 1 << precision

// Fingerprint stands for an encoded value in a count of distinct ones. It has no key, so that a
// replay and a restarted daemon estimate alike.
func Fingerprint(value []byte) uint64 {
	sum := sha256.Sum256(value)
	return binary.BigEndian.Uint64(sum[:])
}

// sketch counts fingerprints: as a set while they are few, and then as a HyperLogLog. The order in
// which they come makes no difference.
type sketch struct {
	exact []uint64 // sorted
	ranks *[registers]uint8
}

func (s *sketch) add(fingerprint uint64) {
	if s.ranks != nil {
		rank := &s.ranks[fingerprint>>(64-precision)]
		*rank = max(*rank, uint8(bits.LeadingZeros64(fingerprint<<precision|1<<(precision-1)))+1)
	} else if at, known := slices.BinarySearch(s.exact, fingerprint); !known {
		if s.exact = slices.Insert(s.exact, at, fingerprint); len(s.exact) > MaxExact {
			s.blur()
		}
	}
}

func (s *sketch) blur() {
	s.ranks = new([registers]uint8)
	for _, fingerprint := range s.exact {
		s.add(fingerprint)
	}
	s.exact = nil
}

func (s *sketch) merge(other *sketch) {
	for _, fingerprint := range other.exact {
		s.add(fingerprint)
	}
	if other.ranks == nil {
		return
	} else if s.ranks == nil {
		s.blur()
	}
	for i, rank := range other.ranks {
		s.ranks[i] = max(s.ranks[i], rank)
	}
}

func (s *sketch) bytes() int {
	if s.ranks != nil {
		return registers
	}
	return 8 * len(s.exact)
}

// count returns the number and its standard error, which is 0 if it is exact. The estimator is Ertl's
// (2017), which has no bias where the classic one changes its method.
func (s *sketch) count() (count, deviation uint64) {
	if s.ranks == nil {
		return uint64(len(s.exact)), 0
	}
	sum, empty := 0.0, 0.0
	for _, rank := range s.ranks {
		if rank == 0 {
			empty++
		} else {
			sum += math.Ldexp(1, -int(rank))
		}
	}
	for x, y := empty/registers, 0.5; x > 0 && x < 1; x, y = x*x, 2*y {
		sum += registers * x * max(y, 1)
	}
	estimate := max(registers*registers/(2*math.Ln2)/max(sum, 1e-9), MaxExact+1)
	return uint64(math.Round(estimate)), uint64(math.Ceil(estimate * 1.04 / math.Sqrt(registers)))
}

func (s *sketch) save(b []byte) []byte {
	if s.ranks != nil {
		return append(binary.AppendUvarint(b, MaxExact+1), s.ranks[:]...)
	}
	b = binary.AppendUvarint(b, uint64(len(s.exact)))
	for _, fingerprint := range s.exact {
		b = binary.BigEndian.AppendUint64(b, fingerprint)
	}
	return b
}

func (s *sketch) load(r *record.Reader) {
	n := r.Uvarint()
	if n > MaxExact {
		s.blur()
		copy(s.ranks[:], r.Bytes(registers))
		return
	}
	for range n {
		s.exact = append(s.exact, r.Uint64())
	}
}
