package memif_test

import (
	"encoding/binary"
	"errors"
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

// rogue is a slave that is written from the protocol's byte offsets, and whose memory has no seals.
// Its first page has both rings, and the rest is for buffers.
type rogue struct {
	t      *testing.T
	memory int
}

const (
	rogueSize      = 1 << 20
	inward, back   = 0, 1024 // the rings' offsets
	inRings, after = 2048, 1 << 16
)

func newRogue(t *testing.T, path string) rogue {
	t.Helper()
	conn, errConn := net.DialUnix("unixpacket", nil, &net.UnixAddr{Name: path})
	memory, errMemory := unix.MemfdCreate("rogue", unix.MFD_CLOEXEC)
	interrupt, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	must(t, errConn, errMemory, err, unix.Ftruncate(memory, rogueSize))
	t.Cleanup(func() { must(t, conn.Close(), unix.Close(memory), unix.Close(interrupt)) })
	r := rogue{t, memory}
	r.write(inward, 0x3e31f20)
	r.write(back, 0x3e31f20)
	for _, m := range []struct{ start, rights []byte }{
		{[]byte{3, 0, 0, 2, 7}, nil},
		{[]byte{4, 0, 0, 0, 0, 0, rogueSize >> 16}, unix.UnixRights(memory)},
		{[]byte{5, 0, 1, 0, 0, 0, 0, 0, 0, inward >> 8, 0, 0, 3}, unix.UnixRights(interrupt)},
		{[]byte{5, 0, 0, 0, 0, 0, 0, 0, 0, back >> 8, 0, 0, 3}, unix.UnixRights(interrupt)},
		{[]byte{6}, nil},
	} {
		_, _, err := conn.WriteMsgUnix(append(m.start, make([]byte, 128-len(m.start))...), m.rights, nil)
		must(t, err)
	}
	return r
}

func (r rogue) write(offset int, words ...uint32) {
	data, _ := binary.Append(nil, binary.LittleEndian, words)
	r.writeBytes(offset, data)
}

func (r rogue) writeBytes(offset int, data []byte) {
	_, err := unix.Pwrite(r.memory, data, int64(offset))
	must(r.t, err)
}

// offer writes a ring's descriptors, each of flags and region, length and offset, and then its head.
func (r rogue) offer(ring int, descriptors ...[3]uint32) {
	for i, d := range descriptors {
		r.write(ring+128+16*i, d[:]...)
	}
	r.writeBytes(ring+6, []byte{byte(len(descriptors))})
}

// provoke has the router send a packet to a buffer.
func (r rogue) provoke(buffer [3]uint32) {
	frame := reflected(make([]byte, 18))
	r.writeBytes(inRings, frame)
	r.offer(back, buffer)
	r.offer(inward, [3]uint32{0, uint32(len(frame)), inRings})
}

func (r rogue) shrink(size int64) { must(r.t, unix.Ftruncate(r.memory, size)) }

func TestARogueEndsOnlyItsOwnSession(t *testing.T) {
	for name, c := range map[string]struct {
		misbehave func(rogue)
		why       string
	}{
		"head":           {func(r rogue) { r.writeBytes(inward+6, []byte{9}) }, "out of range"},
		"offset":         {func(r rogue) { r.offer(inward, [3]uint32{0, 60, after}, [3]uint32{0, 60, rogueSize - 59}) }, "outside"},
		"region":         {func(r rogue) { r.offer(inward, [3]uint32{256 << 16, 60, 0}) }, "outside"},
		"chain":          {func(r rogue) { r.offer(inward, [3]uint32{1, 60, after}) }, "unfinished"},
		"empty buffer":   {func(r rogue) { r.provoke([3]uint32{0, 2048, rogueSize - 8}) }, "outside"},
		"no rings":       {func(r rogue) { r.shrink(0) }, "shrunk"},
		"no packet":      {func(r rogue) { r.shrink(after); r.offer(inward, [3]uint32{0, 60, inRings}, [3]uint32{0, 60, after}) }, "shrunk"},
		"no long packet": {func(r rogue) { r.shrink(after); r.offer(inward, [3]uint32{1, 60, inRings}, [3]uint32{0, 9000, after}) }, "shrunk"},
		"no buffer":      {func(r rogue) { r.shrink(after); r.provoke([3]uint32{0, 2048, after}) }, "shrunk"},
	} {
		t.Run(name, func(t *testing.T) {
			path := socketPath(t)
			r := newRouter(t, 1, path, "master rx-mode polling", 1)
			must(t, r.Configure(reflecting))
			peer := newRogue(t, path)
			r.await("up", "")
			c.misbehave(peer)
			r.await("no-carrier", c.why)
			newRogue(t, path)
			r.await("up", "")
		})
	}
}

func TestAPacketThatFitsNoBufferIsMissed(t *testing.T) {
	path := socketPath(t)
	r := newRouter(t, 1, path, "master rx-mode polling", 1)
	peer := newRogue(t, path)
	r.await("up", "")
	peer.offer(inward, [3]uint32{0, rogueSize, 0}, [3]uint32{0, 0, 0})
	eventually(t, func() error {
		if link := r.link(); link.Missed != 1 || link.State != "up" {
			return errors.New("it was not counted")
		}
		return nil
	})
}
