package bpf

import (
	"math"
	"slices"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"weft/vector"
)

const (
	ringSize = 8
	nearWrap = math.MaxUint32 - 4 // 2^32 - 5
)

// ends returns our end of a ring in ordinary memory, and the kernel's.
func ends[T uint64 | unix.XDPDesc](size int) (ours, kernels ring[T]) {
	r := ring[T]{entries: make([]T, size), producer: new(atomic.Uint32), consumer: new(atomic.Uint32), flags: new(atomic.Uint32), next: nearWrap}
	r.producer.Store(nearWrap)
	r.consumer.Store(nearWrap)
	return r, r
}

func TestRingCountsAndOrdersAcrossTheWrap(t *testing.T) {
	for batch := 1; batch <= ringSize; batch++ {
		producer, consumer := ends[uint64](ringSize)
		want := func(step string, room, ready int) {
			t.Helper()
			if producer.room() != room || consumer.ready() != ready {
				t.Fatalf("batch %d, index %d, %s: room %d and ready %d, want %d and %d",
					batch, producer.next, step, producer.room(), consumer.ready(), room, ready)
			}
		}
		for first := uint64(0); first < 3*ringSize; first += uint64(batch) {
			for i := range uint64(batch) {
				*producer.advance() = first + i
			}
			want("written", ringSize-batch, 0)
			producer.submit()
			want("submitted", ringSize-batch, batch)
			for i := range uint64(batch) {
				if got := *consumer.advance(); got != first+i {
					t.Fatalf("batch %d: read %d, want %d", batch, got, first+i)
				}
			}
			want("read", ringSize-batch, 0)
			consumer.release()
			want("released", ringSize, 0)
		}
	}
}

// rig is a socket whose kernel is the test.
type rig struct {
	*Socket
	kernel struct {
		fill, completion ring[uint64]
		rx, tx           ring[unix.XDPDesc]
	}
	v     vector.Vector
	cache vector.Cache
}

// newRig makes a rig, and in the end wants every buffer back in the pool, once.
func newRig(t *testing.T) *rig {
	t.Helper()
	const size, buffers = 64, 1024
	pool, err := vector.NewPrivatePool(buffers)
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{Socket: newSocket(-1, SocketOptions{Pool: pool, Jumbo: true})}
	r.fill, r.kernel.fill = ends[uint64](size)
	r.completion, r.kernel.completion = ends[uint64](size)
	r.rx, r.kernel.rx = ends[unix.XDPDesc](size)
	r.tx, r.kernel.tx = ends[unix.XDPDesc](size)
	r.v.Attach(pool)
	r.cache.Attach(pool)
	r.refill(&r.cache)
	t.Cleanup(func() {
		r.Close()
		r.cache.Flush()
		for _, u := range pool.Usage() {
			if u.Free != u.Total {
				t.Errorf("buffers are lost or freed twice: %+v", u)
			}
		}
	})
	return r
}

// arrive has the kernel receive a frame, and returns its descriptor.
func (r *rig) arrive(frame []byte) unix.XDPDesc {
	b := *r.kernel.fill.advance()
	r.kernel.fill.release()
	copy(r.pool.Frames()[b+vector.Headroom:], frame)
	d := unix.XDPDesc{Addr: b | vector.Headroom<<offsetShift, Len: uint32(len(frame))}
	*r.kernel.rx.advance() = d
	r.kernel.rx.submit()
	return d
}

// depart has the kernel send all that is queued, and returns the frames.
func (r *rig) depart() (frames [][]byte) {
	for range r.kernel.tx.ready() {
		d := r.kernel.tx.advance()
		frames = append(frames, slices.Clone(r.pool.Frames()[uint64(uint32(d.Addr))+d.Addr>>offsetShift:][:d.Len]))
		*r.kernel.completion.advance() = d.Addr
	}
	r.kernel.tx.release()
	r.kernel.completion.submit()
	return frames
}

// Long frames come first, so that the padding of short ones lies where those have been.
func TestFramesPassAllFourRingsAcrossTheWrap(t *testing.T) {
	r := newRig(t)
	for length := vector.MaxFrame; length >= vector.EthernetLen; length-- {
		frame := slices.Repeat([]byte{byte(length) | 1}, length)
		r.arrive(frame)
		if n := r.Receive(&r.v, 0, vector.Size, &r.cache); n != 1 || r.Room() == 0 || !r.Enqueue(&r.v, 0, &r.cache) {
			t.Fatalf("a frame of %d bytes did not get through", length)
		}
		r.Flush(&r.cache)
		padded := slices.Concat(frame, make([]byte, max(minFrame-length, 0)))
		if sent := r.depart(); len(sent) != 1 || !slices.Equal(sent[0], padded) {
			t.Fatalf("a frame of %d bytes left as %x", length, sent)
		}
	}
}

func TestStalledDeviceFillsUpAndLetsTheWorkerSleep(t *testing.T) {
	r := newRig(t)
	for range len(r.tx.entries) {
		r.arrive(make([]byte, 100))
		r.Receive(&r.v, 0, 1, &r.cache)
		r.Enqueue(&r.v, 0, &r.cache)
	}
	r.tx.flags.Store(unix.XDP_RING_NEED_WAKEUP)
	if moving := r.Flush(&r.cache); moving || r.Room() != 0 {
		t.Errorf("stalled: moving is %v and room %d", moving, r.Room())
	}
	r.depart()
	if r.Room() != 0 {
		t.Error("there is room before the completions are reaped")
	}
	if moving := r.Flush(&r.cache); moving || r.Room() != len(r.tx.entries) {
		t.Errorf("drained: moving is %v and room %d", moving, r.Room())
	}
}

func TestAddressesThatWereNotLentAreIgnored(t *testing.T) {
	r := newRig(t)
	d := r.arrive(make([]byte, 100))
	for _, addr := range []uint64{d.Addr, d.Addr + 64, math.MaxUint32} { // again, askew, and outside
		*r.kernel.rx.advance() = unix.XDPDesc{Addr: addr, Len: 100}
	}
	r.kernel.rx.submit()
	if n := r.Receive(&r.v, 0, vector.Size, &r.cache); n != 1 {
		t.Fatalf("%d packets received, want 1", n)
	}
	r.Enqueue(&r.v, 0, &r.cache)
	r.Flush(&r.cache)
	r.depart()
	*r.kernel.completion.advance() = d.Addr
	r.kernel.completion.submit()
	if r.Flush(&r.cache); r.Room() != len(r.tx.entries) {
		t.Errorf("room is %d after a double completion", r.Room())
	}
}
