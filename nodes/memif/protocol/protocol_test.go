package protocol

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func socketPair(t *testing.T) (ends [2]*net.UnixConn) {
	t.Helper()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	for i, fd := range fds {
		f := os.NewFile(uintptr(fd), "pair")
		conn, err := net.FileConn(f)
		must(t, err, f.Close())
		ends[i] = conn.(*net.UnixConn)
		t.Cleanup(func() { _ = conn.Close() })
	}
	return ends
}

func admitAll(Request) error { return nil }

// connected returns the client's and the server's end of a session with one ring each way.
func connected(t *testing.T, ringSize, bufferSize int) (ends [2]*Session) {
	t.Helper()
	conns, accepted := socketPair(t), make(chan error)
	go func() {
		var err error
		ends[1], err = Accept(context.Background(), conns[1], admitAll)
		accepted <- err
	}()
	client, err := establish(t.Context(), conns[0], Client{Layout: Layout{1, 1, ringSize, bufferSize}}.handshake)
	must(t, err, <-accepted)
	ends[0] = client
	for _, s := range ends {
		s.Receivers[0].Release()
		t.Cleanup(s.Close)
	}
	return ends
}

func put(s *Session, frame []byte) (sent bool) {
	s.Touch(func() {
		if positions := s.Senders[0].Claim([]uint32{uint32(len(frame))}); len(positions) == 1 {
			sent = copy(s.Memory()[positions[0]:][:len(frame)], frame) > 0
		} else {
			sent = s.Senders[0].SendChain(frame)
		}
		s.Senders[0].Publish()
	})
	return sent
}

func get(s *Session) (frame []byte) {
	s.Touch(func() {
		r := s.Receivers[0]
		positions, lengths := r.Take(1, 1000)
		if len(positions) == 0 && r.Waiting() {
			positions, lengths = r.TakeChain()
		}
		for i, position := range positions {
			frame = append(frame, s.Memory()[position:][:lengths[i]]...)
		}
		r.Release()
	})
	return frame
}

func TestPacketsCrossBothWaysPastTheIndexesWrapping(t *testing.T) {
	ends, noise := connected(t, 16, 128), make([]byte, 4096)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for from := range ends {
		ends[1-from].Receivers[0].WantInterrupts(false)
		for i := range 9000 { // of 8 buffers on average
			frame := noise[i%2000:][:1+i*7%2048]
			if !put(ends[from], frame) || !bytes.Equal(get(ends[1-from]), frame) {
				t.Fatalf("packet %d from end %d did not arrive intact", i, from)
			}
		}
	}
}

func TestAFullRingRefusesWholePackets(t *testing.T) {
	ends := connected(t, 8, 128)
	for from, s := range ends {
		got := []bool{put(s, make([]byte, 6*128)), put(s, make([]byte, 2*128+1)), put(s, make([]byte, 2*128)), put(s, []byte{1})}
		if !slices.Equal(got, []bool{true, false, true, false}) || len(get(ends[1-from]))+len(get(ends[1-from])) != 8*128 {
			t.Errorf("from end %d, sent: %v", from, got)
		}
	}
}

func TestInterruptsComeOnlyWhenWantedAndNeverBlock(t *testing.T) {
	ends := connected(t, 8, 128)
	r := ends[0].Receivers[0]
	raised := func() bool {
		put(ends[1], []byte{1})
		get(ends[0])
		fds := []unix.PollFd{{Fd: int32(r.Interrupt()), Events: unix.POLLIN}}
		_, _ = unix.Poll(fds, 0)
		r.ClearInterrupt()
		return fds[0].Revents&unix.POLLIN != 0
	}
	must(t, unix.SetNonblock(r.Interrupt(), false))
	for i := range 3000 { // more than the kernel keeps completions for
		wanted := i%3 != 0
		if r.WantInterrupts(wanted); raised() != wanted {
			t.Fatalf("packet %d: an interrupt was wanted: %v", i, wanted)
		}
	}
	_, err := unix.Write(r.Interrupt(), []byte{0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff})
	if must(t, err); !raised() {
		t.Error("a full eventfd was not readable")
	}
}

func TestCopyMatchesItsTwin(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	rng, from := rand.New(source), make([]byte, 1<<14)
	_, _ = source.Read(from)
	for n := range 100 {
		got, want := make([]byte, len(from)), make([]byte, len(from))
		var to, at, lengths []uint32
		for range n {
			to, at, lengths = append(to, rng.Uint32N(16000)), append(at, rng.Uint32N(16000)), append(lengths, rng.Uint32N(300))
		}
		Copy(got, to, from, at, lengths)
		if copyPortable(want, to, from, at, lengths); !bytes.Equal(got, want) {
			t.Fatalf("they differ for lengths %v", lengths)
		}
	}
}

func TestListenReplacesOnlyAStaleSocket(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	refused := func(why string) {
		t.Helper()
		if _, err := Listen(path); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("got %v, want %q", err, why)
		}
	}
	must(t, os.WriteFile(path, nil, 0o600))
	refused("is not a socket")
	must(t, os.Remove(path))
	for range 2 {
		l, err := Listen(path)
		must(t, err)
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("the socket is %v (%v)", info, err)
		}
		refused("another program listens")
		l.SetUnlinkOnClose(false)
		must(t, l.Close())
	}
}

// FuzzRings lets a peer write anything to the rings. A position outside the memory would panic.
func FuzzRings(f *testing.F) {
	ring := func(head, tail byte, descriptors ...byte) []byte {
		header := make([]byte, 128)
		header[6], header[64] = head, tail
		return slices.Concat(header, descriptors)
	}
	for _, seed := range [][]byte{
		ring(1, 1), ring(9, 0), ring(0, 200),
		ring(1, 1, 1, 0, 0, 0, 60),                                  // an unfinished chain
		ring(1, 1, 0, 0, 1, 0, 60),                                  // no such region
		ring(1, 1, 0, 0, 0, 1, 60),                                  // one that is 0 in a byte
		ring(1, 1, 0, 0, 0, 0, 60, 0, 0, 0, 0xf0, 0xff, 0xff, 0xff), // an offset that overflows
		ring(1, 1, 0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff),
		ring(8, 8, 0, 0, 0, 0, 200), // a buffer on top of the ring
	} {
		f.Add(seed, true)
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, ring []byte, server bool) {
		ends := connected(t, 8, 64)
		victim := ends[0]
		if server {
			victim = ends[1]
		}
		copy(victim.Memory(), ring)
		copy(victim.Memory()[Layout{RingSize: 8, BufferSize: 64}.queueSize():], ring)
		for i := range 20 {
			get(victim)
			put(victim, make([]byte, 1+30*i))
		}
	})
}

func openFiles(t *testing.T) int {
	t.Helper()
	entries, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	return len(entries)
}

// offerTo sends a server messages, with a region or an eventfd where one belongs, and returns its verdict.
func offerTo(t *testing.T, script []byte) error {
	t.Helper()
	conns := socketPair(t)
	memory, errMemory := unix.MemfdCreate("test", unix.MFD_CLOEXEC)
	interrupt, err := newEventFile()
	must(t, errMemory, err, unix.Ftruncate(memory, 4096))
	defer file(memory).close()
	defer interrupt.close()
	_, err = unix.Pwrite(memory, []byte{0x20, 0x1f, 0xe3, 0x03}, 0)
	must(t, err)
	for m := range slices.Chunk(script[:min(len(script), 32*messageSize)], messageSize) {
		// A message's last byte is unused, and here picks the wrong descriptor.
		files := [...]file{file(memory), interrupt, noFile}
		must(t, send(conns[0], m, files[(int(m[0])+2+int(m[len(m)-1]))%3]))
	}
	must(t, conns[0].CloseWrite())
	before := openFiles(t)
	s, err := Accept(t.Context(), conns[1], admitAll)
	if err == nil {
		put(s, get(s))
		s.Close()
	}
	if after := openFiles(t); after >= before { // it closes the connection too
		t.Errorf("%d files were open, and now %d", before, after)
	}
	return err
}

// offers maps what a server must say to the messages that make it do so.
func offers() map[string][]byte {
	hi, region := encode(kindInit, introduction{Version: version}), encode(kindAddRegion, addRegion{Size: 4096})
	out, end := encode(kindAddRing, addRing{Flags: toServer}), encode(kindConnect, connect{})
	with := func(r addRing) []byte { return slices.Concat(hi, region, out, encode(kindAddRing, r), end) }
	wrongFile := func(m []byte) []byte { return append(slices.Clone(m[:messageSize-1]), 1) }
	return map[string][]byte{
		"":                   with(addRing{}),
		"has gone":           hi,
		"not of 128 bytes":   hi[:50],
		"out of place":       region,
		"has version":        encode(kindInit, introduction{}),
		"only Ethernet":      encode(kindInit, introduction{Version: version, Mode: 1}),
		"a ring each way":    slices.Concat(hi, region, out, end),
		"region 0 is out of": slices.Concat(hi, region, region),
		"smaller than":       slices.Concat(hi, encode(kindAddRegion, addRegion{Size: 4097}), with(addRing{})[2*messageSize:]),
		"not shared memory":  slices.Concat(hi, wrongFile(region), with(addRing{})[2*messageSize:]),
		"not an eventfd":     slices.Concat(hi, region, wrongFile(out)),
		"ring 1 is out of":   with(addRing{Index: 1}),
		"private headers":    with(addRing{PrivateHeader: 1}),
		"too large":          with(addRing{Log2Size: 64}),
		"unaligned":          with(addRing{Offset: 1}),
		"outside its region": with(addRing{Offset: 4000}),
		"is not where":       with(addRing{Offset: 1024}),
	}
}

func TestAServerRefusesBadOffers(t *testing.T) {
	for want, script := range offers() {
		if err := offerTo(t, script); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzHandshake(f *testing.F) {
	for _, script := range offers() {
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, script []byte) { _ = offerTo(t, script) })
}
