package bpf

import (
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ring is our end of a ring that is shared with the kernel. Indexes run freely and wrap at 2^32.
type ring[T uint64 | unix.XDPDesc] struct {
	entries            []T // a power of two of them
	producer, consumer *atomic.Uint32
	flags              *atomic.Uint32
	next               uint32 // the index that we move, ahead of what is published
	mapping            []byte
}

func (r *ring[T]) attach(fd int, page int64, layout unix.XDPRingOffset, size int) (err error) {
	var entry T
	length := int(layout.Desc) + size*int(unsafe.Sizeof(entry))
	r.mapping, err = unix.Mmap(fd, page, length, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE)
	if err != nil {
		return err
	}
	word := func(offset uint64) *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Pointer(&r.mapping[offset])) }
	r.producer, r.consumer, r.flags = word(layout.Producer), word(layout.Consumer), word(layout.Flags)
	r.entries = unsafe.Slice((*T)(unsafe.Pointer(&r.mapping[layout.Desc])), size)
	return nil
}

// detach must be called, or the mapping keeps the device's queue busy after the socket is closed.
func (r *ring[T]) detach() {
	if r.mapping != nil {
		_ = unix.Munmap(r.mapping)
		r.mapping = nil
	}
}

// advance returns the next entry to write or to read.
func (r *ring[T]) advance() *T {
	r.next++
	return &r.entries[(r.next-1)&uint32(len(r.entries)-1)]
}

// ahead returns the entry so far after the next.
func (r *ring[T]) ahead(n int) *T { return &r.entries[(r.next+uint32(n))&uint32(len(r.entries)-1)] }

func (r *ring[T]) needsWakeup() bool { return r.flags.Load()&unix.XDP_RING_NEED_WAKEUP != 0 }

// For a ring that we produce.

func (r *ring[T]) queued() int { return int(r.next - r.consumer.Load()) }
func (r *ring[T]) room() int   { return len(r.entries) - r.queued() }
func (r *ring[T]) submit()     { r.producer.Store(r.next) }

// For a ring that we consume.

func (r *ring[T]) ready() int { return int(r.producer.Load() - r.next) }
func (r *ring[T]) release()   { r.consumer.Store(r.next) }
