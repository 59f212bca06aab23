package vector

import (
	"fmt"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Buffer names a buffer by the position of its first byte in the pool.
type Buffer uint32

const (
	// Headroom is the space before a new packet's first byte. It matches what XDP leaves.
	Headroom = 256
	// FrameSize is the size of an ordinary buffer, headroom included.
	FrameSize = 2048
	// MaxFrame is the longest packet that fits an ordinary buffer.
	MaxFrame = FrameSize - Headroom
	// MaxItem is the longest packet that fits any buffer: libpcap's largest record, plus an
	// Ethernet header for link types that have none.
	MaxItem = 256<<10 + EthernetLen
	// MaxBuffers keeps every position within 32 bits.
	MaxBuffers = 1 << 20

	// spreadStride is one cache line more than a frame, so that headers fall in different cache sets.
	spreadStride = FrameSize + 64
	// tailroom lets a header view start at the last byte of the last buffer.
	tailroom = 4096
)

// Pool is the one block of memory that holds every packet. Ordinary buffers come first, and are
// what devices share; two classes of larger buffers follow. Workers take buffers through a [Cache].
type Pool struct {
	memory  []byte
	classes [3]class
	links   []link // by slot
	shared  region
	fd      int // of shared memory
	stride  int // of the ordinary buffers
}

// class is the free buffers of one size: a lock-free stack of chains of buffers.
type class struct {
	size, count int
	end         Buffer        // of the memory that the class occupies
	top         atomic.Uint64 // a version, against reuse, above the first buffer of the top chain
	free        atomic.Int64
}

type link struct {
	next  Buffer        // in the chain
	below atomic.Uint32 // the chain under the one that this buffer starts
}

const noBuffer = ^Buffer(0)

// Slot gives each buffer a small number of its own, below [Pool.Slots].
func (b Buffer) Slot() uint32 { return uint32(b) / FrameSize }

// NewPool makes a pool of ordinary buffers in a memfd, which devices can share.
func NewPool(buffers int) (*Pool, error) {
	p, size, err := measurePool(buffers)
	if err != nil {
		return nil, err
	}
	fd, err := unix.MemfdCreate("weft-buffers", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("cannot create the buffer pool: %w", err)
	}
	if err = unix.Ftruncate(fd, int64(size)); err != nil {
		err = fmt.Errorf("cannot size the buffer pool: %w", err)
	} else {
		err = p.attach(fd, size)
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	// A zero-copy driver needs each buffer to be physically contiguous. Spread buffers cross small
	// pages, so they are used only on huge ones.
	if collapse(p.Frames()) {
		p.stock(spreadStride)
	} else {
		p.stock(FrameSize)
	}
	return p, nil
}

// attach maps a memfd, and keeps it for a successor.
func (p *Pool) attach(fd, size int) (err error) {
	if p.shared, err = reserve(size, unix.PROT_NONE); err != nil {
		return err
	}
	start, err := unix.MmapPtr(fd, 0, p.shared.aligned(), uintptr(size),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_FIXED)
	if err != nil {
		p.shared.Free()
		return fmt.Errorf("cannot map the buffer pool: %w", err)
	}
	p.fd, p.memory = fd, unsafe.Slice((*byte)(start), size)
	return nil
}

// NewPrivatePool makes a pool on the Go heap, where the race detector sees it. No device can share it.
func NewPrivatePool(buffers int) (*Pool, error) {
	p, size, err := measurePool(buffers)
	if err != nil {
		return nil, err
	}
	p.memory = make([]byte, size)
	p.stock(spreadStride)
	return p, nil
}

func measurePool(buffers int) (p *Pool, size int, err error) {
	if buffers < 1 || buffers > MaxBuffers {
		return nil, 0, fmt.Errorf("a pool holds 1 to %d buffers, not %d", MaxBuffers, buffers)
	}
	const perHugePage = hugePage / spreadStride
	p = &Pool{}
	size = (buffers + perHugePage - 1) / perHugePage * hugePage
	p.classes[0] = class{size: FrameSize, count: buffers, end: Buffer(size)}
	for i, large := range [...]struct{ size, count int }{{16<<10 + 64, 512}, {257<<10 + 64, 32}} {
		size += large.size * large.count
		p.classes[i+1] = class{size: large.size, count: large.count, end: Buffer(size)}
	}
	for i := range p.classes {
		p.classes[i].top.Store(uint64(noBuffer))
	}
	p.links = make([]link, size/FrameSize+1)
	return p, size + tailroom, nil
}

func collapse(memory []byte) bool {
	for i := 0; i < len(memory); i += hugePage {
		memory[i] = 0 // the kernel does not collapse a range that has no page at all
	}
	return unix.Madvise(memory, unix.MADV_COLLAPSE) == nil
}

// stock frees every buffer for the first time.
func (p *Pool) stock(stride int) {
	p.stride = stride
	p.Stock(p.all)
}

// push frees buffers of class c as one chain.
func (p *Pool) push(c *class, buffers []Buffer) {
	first := noBuffer
	for _, b := range buffers {
		p.links[b.Slot()].next, first = first, b
	}
	c.free.Add(int64(len(buffers)))
	for {
		top := c.top.Load()
		p.links[first.Slot()].below.Store(uint32(top))
		if c.top.CompareAndSwap(top, replaceTop(top, uint32(first))) {
			return
		}
	}
}

// pop takes one chain of class c, and returns how many buffers it wrote to space.
func (p *Pool) pop(c *class, space []Buffer) (n int) {
	for {
		top := c.top.Load()
		first := Buffer(top)
		if first == noBuffer {
			return 0
		}
		if c.top.CompareAndSwap(top, replaceTop(top, p.links[first.Slot()].below.Load())) {
			for b := first; b != noBuffer; b = p.links[b.Slot()].next {
				space[n] = b
				n++
			}
			c.free.Add(int64(-n))
			return n
		}
	}
}

func replaceTop(top uint64, buffer uint32) uint64 { return (top>>32+1)<<32 | uint64(buffer) }

// Frames returns the memory of the ordinary buffers.
func (p *Pool) Frames() []byte { return p.memory[:p.classes[0].end] }

// Bytes returns the bytes from one position up to another.
func (p *Pool) Bytes(from, to uint32) []byte { return p.memory[from:to:to] }

// Slots bounds [Buffer.Slot].
func (p *Pool) Slots() int { return len(p.links) }

// Usage describes one size of buffer. Free leaves out buffers that wait in a cache.
type Usage struct{ Size, Total, Free int }

// Usage describes each size of buffer, the ordinary ones first.
func (p *Pool) Usage() (usage [3]Usage) {
	for i := range p.classes {
		c := &p.classes[i]
		usage[i] = Usage{Size: c.size, Total: c.count, Free: int(c.free.Load())}
	}
	return usage
}

// Close unmaps the pool. Workers and devices must have stopped.
func (p *Pool) Close() {
	if p.shared.mapping != nil {
		p.shared.Free()
		_ = unix.Close(p.fd)
	}
}
