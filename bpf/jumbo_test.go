package bpf

import (
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"weft/vector"
)

// arriveInPieces calls between after each piece but the last.
func (r *rig) arriveInPieces(frame []byte, between func()) {
	for ; len(frame) > vector.MaxFrame; frame = frame[vector.MaxFrame:] {
		r.arrive(frame[:vector.MaxFrame])
		r.kernel.rx.ahead(-1).Options = unix.XDP_PKT_CONTD
		between()
	}
	r.arrive(frame)
}

func TestJumboFramesAreJoinedAndSplit(t *testing.T) {
	r, random := newRig(t), rand.NewChaCha8([32]byte{})
	for length := vector.MaxFrame + 1; length <= longestJumbo; length++ {
		frame := make([]byte, length)
		_, _ = random.Read(frame)
		r.arriveInPieces(frame, func() {
			if r.Receive(&r.v, 0, vector.Size, &r.cache) != 0 {
				t.Fatalf("part of a frame of %d bytes was received", length)
			}
		})
		if r.Receive(&r.v, 0, 1, &r.cache) != 1 || !r.Enqueue(&r.v, 0, &r.cache) {
			t.Fatalf("a frame of %d bytes did not get through", length)
		}
		r.Flush(&r.cache)
		for i := range Pieces(uint32(length)) {
			if continued := r.kernel.tx.ahead(i).Options != 0; continued != (i < r.kernel.tx.ready()-1) {
				t.Fatalf("%d bytes: piece %d is wrongly marked", length, i)
			}
		}
		if !slices.Equal(slices.Concat(r.depart()...), frame) {
			t.Fatalf("a frame of %d bytes was changed", length)
		}
	}
}

func TestJumboFrameWithoutALargeBufferIsMissed(t *testing.T) {
	r := newRig(t)
	for p, ok := r.cache.Alloc(9000); ok; p, ok = r.cache.Alloc(9000) {
		defer r.cache.Free(p.Buffer)
	}
	r.arriveInPieces(make([]byte, 9000), func() {})
	r.arrive(make([]byte, 100))
	if n := r.Receive(&r.v, 0, vector.Size, &r.cache); n != 1 || len(r.v.Frame(0)) != 100 || r.Missed() != 1 {
		t.Errorf("%d frames were received, and %d missed", n, r.Missed())
	}
	r.cache.Free(r.v.Buffer[0])
}
