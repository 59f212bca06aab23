package vector

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

const hugePage = 2 << 20

// Pages says how an [Array] is backed.
type Pages int

const (
	// Dense suits arrays that will be used throughout: huge pages spare them TLB misses.
	Dense Pages = unix.MADV_HUGEPAGE
	// Sparse suits arrays of which little may ever be touched.
	Sparse Pages = unix.MADV_NOHUGEPAGE
)

// Array is a zeroed, page-aligned array outside the Go heap. It takes memory only as it is touched
// and does not count towards the collector's pacing. T must hold no pointers.
type Array[T any] struct {
	Items []T
	region
}

// NewArray reserves n items.
func NewArray[T any](n int, pages Pages) (Array[T], error) {
	var item T
	r, err := reserve(n*int(unsafe.Sizeof(item)), unix.PROT_READ|unix.PROT_WRITE)
	if err != nil {
		return Array[T]{}, err
	}
	_ = unix.Madvise(r.mapping, int(pages)) // only a hint
	return Array[T]{unsafe.Slice((*T)(r.aligned()), n), r}, nil
}

// region is a mapping with enough slack to start at a huge page.
type region struct{ mapping []byte }

func reserve(size, protection int) (region, error) {
	mapping, err := unix.Mmap(-1, 0, size+hugePage, protection, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		return region{}, fmt.Errorf("cannot reserve %d MiB of memory: %w", size>>20, err)
	}
	return region{mapping}, nil
}

func (r *region) aligned() unsafe.Pointer {
	start := unsafe.Pointer(&r.mapping[0])
	return unsafe.Add(start, -uintptr(start)%hugePage)
}

// Free returns the memory to the kernel. Nothing may touch it afterwards.
func (r *region) Free() {
	if r.mapping != nil {
		_ = unix.Munmap(r.mapping) // fails only for a range that was never mapped
		r.mapping = nil
	}
}
