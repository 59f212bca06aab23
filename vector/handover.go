package vector

import (
	"fmt"
	"iter"
	"slices"

	"golang.org/x/sys/unix"
)

// Two processes can share a pool's memory while one takes the other's place. Each has its own list
// of free buffers, and every buffer belongs to one of them.

// Layout is where the buffers lie in a pool's memory.
type Layout struct{ Buffers, Stride int }

// Memory returns the pool's memfd, which stays the pool's, and its layout.
func (p *Pool) Memory() (fd int, layout Layout) { return p.fd, Layout{p.classes[0].count, p.stride} }

// InheritPool maps the memory of another process's pool, and keeps the descriptor. No buffer is free.
func InheritPool(fd int, layout Layout) (*Pool, error) {
	p, size, err := measurePool(layout.Buffers)
	if err != nil {
		return nil, err
	}
	var info unix.Stat_t
	if err := unix.Fstat(fd, &info); err != nil || info.Size != int64(size) || layout.Stride != FrameSize && layout.Stride != spreadStride {
		return nil, fmt.Errorf("the buffer pool is laid out in a way that this weft does not know: %+v", layout)
	}
	if err := p.attach(fd, size); err != nil {
		return nil, err
	}
	_ = unix.Madvise(p.Frames(), unix.MADV_POPULATE_WRITE) // or the first packets would take the page faults
	p.stride = layout.Stride
	return p, nil
}

// all yields every buffer, the last of each class first.
func (p *Pool) all(yield func(Buffer) bool) {
	perHugePage := hugePage / p.stride
	for i := p.classes[0].count - 1; i >= 0; i-- {
		if !yield(Buffer(i/perHugePage*hugePage + i%perHugePage*p.stride)) {
			return
		}
	}
	for i := 1; i < len(p.classes); i++ {
		for c, n := &p.classes[i], 1; n <= c.count; n++ {
			if !yield(c.end - Buffer(n*c.size)) {
				return
			}
		}
	}
}

// Stock frees buffers that have become this process's.
func (p *Pool) Stock(buffers iter.Seq[Buffer]) {
	var cache Cache
	cache.Attach(p)
	for b := range buffers {
		cache.Free(b)
	}
	cache.Flush()
}

// Spare takes the free buffers that a running dataplane can do without: at least half of each size.
func (p *Pool) Spare() (buffers []Buffer) {
	const kept = 8192
	var chain [Size]Buffer
	for i := range p.classes {
		c := &p.classes[i]
		for left, n := min(c.free.Load()/2, kept), 1; n > 0 && c.free.Load() > left; {
			n = p.pop(c, chain[:])
			buffers = append(buffers, chain[:n]...)
		}
	}
	return buffers
}

// Except yields every buffer but the given ones.
func (p *Pool) Except(buffers []Buffer) iter.Seq[Buffer] {
	sorted := slices.Sorted(slices.Values(buffers))
	return func(yield func(Buffer) bool) {
		for b := range p.all {
			if _, found := slices.BinarySearch(sorted, b); !found && !yield(b) {
				return
			}
		}
	}
}
