package spool

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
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

func open(t *testing.T, dir string) *Spool {
	t.Helper()
	s, err := Open(dir)
	must(t, err)
	t.Cleanup(s.finishSegment)
	return s
}

func numbered(n, size int) *Record {
	r := &Record{Key: fmt.Append(nil, n), Value: bytes.Repeat([]byte{'a' + byte(n%26)}, size)}
	binary.BigEndian.PutUint64(r.ID[:], uint64(n))
	return r
}

func frames(from, to, size int) (f Frames) {
	for n := from; n < to; n++ {
		f = f.Append(numbered(n, size))
	}
	return f
}

func numbers(t *testing.T, f Frames) (all []int) {
	t.Helper()
	for r := range f.All() {
		n := int(binary.BigEndian.Uint64(r.ID[:]))
		if want := numbered(n, len(r.Value)); !bytes.Equal(r.Key, want.Key) || !bytes.Equal(r.Value, want.Value) {
			t.Fatalf("record %d has changed", n)
		}
		all = append(all, n)
	}
	return all
}

func span(from, to int) (all []int) {
	for n := from; n < to; n++ {
		all = append(all, n)
	}
	return all
}

func put(t *testing.T, s *Spool, f Frames, segmentSize int64) {
	t.Helper()
	_, err := s.Append(f, segmentSize)
	must(t, err)
}

func drain(t *testing.T, s *Spool) (all []int) {
	t.Helper()
	for buffer := new(Buffer); ; {
		b, err := s.Peek(buffer)
		if must(t, err); b.Records == 0 {
			return all
		}
		all = append(all, numbers(t, b.Frames)...)
		s.Delivered(b)
	}
}

func segments(dir string) []string {
	paths, _ := filepath.Glob(filepath.Join(dir, "*"+extension))
	return paths
}

// The twin is a slice. A kill leaves the start of a frame, or of a new segment.
func TestEqualsAQueueThroughKills(t *testing.T) {
	buffer := new(Buffer)
	for seed := range uint64(20) {
		random, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
		s, next, twin := open(t, dir), 0, []int{}
		for range 120 {
			switch step := random.IntN(20); {
			case step < 9:
				count, size := 1+random.IntN(30), random.IntN(300)
				if random.IntN(15) == 0 {
					count, size = 3, MaxFrame-100-random.IntN(MaxFrame/2)
				}
				put(t, s, frames(next, next+count, size), 1<<random.IntN(23))
				twin, next = append(twin, span(next, next+count)...), next+count
			case step < 16:
				b, err := s.Peek(buffer)
				if got := numbers(t, b.Frames); err != nil || !slices.Equal(got, twin[:len(got)]) || len(got) == 0 && len(twin) > 0 {
					t.Fatalf("seed %d: got %v, %v; want the start of %v", seed, got, err, twin)
				} else if random.IntN(4) > 0 {
					s.Delivered(b)
					twin = twin[len(got):]
				}
			case step < 19:
				torn := frames(0, 1, 200)
				torn.first().seal(s.next)
				if s.tail != nil {
					_, err := s.tail.WriteAt(torn[:random.IntN(len(torn))], s.segments[len(s.segments)-1].size)
					must(t, err)
				} else {
					must(t, os.WriteFile(s.path(segment{first: s.next}), append(header(), torn...)[:random.IntN(len(torn))], 0o600))
				}
				s = open(t, dir)
			default:
				b, errPeek := s.Peek(buffer)
				cleared, err := s.Clear()
				if must(t, errPeek, err); int(cleared) != len(twin) {
					t.Fatalf("seed %d: cleared %d of %d", seed, cleared, len(twin))
				}
				s.Delivered(b)
				twin = nil
			}
			size := int64(0)
			for _, path := range segments(dir) {
				info, err := os.Stat(path)
				must(t, err)
				size += info.Size()
			}
			if got, want := s.Stats(), (Stats{Waiting: uint64(len(twin)), Bytes: size}); got != want {
				t.Fatalf("seed %d: got %+v, want %+v", seed, got, want)
			}
		}
		if got := drain(t, s); !slices.Equal(got, twin) || len(segments(dir)) > 1 {
			t.Fatalf("seed %d: got %v, want %v, and left %v", seed, got, twin, segments(dir))
		}
	}
}

func TestAnyDamagedByteCostsAtMostItsRecord(t *testing.T) {
	dir, size := t.TempDir(), numbered(0, 3).Size()
	for at := range headerSize + 3*size {
		must(t, os.RemoveAll(dir))
		s := open(t, dir)
		put(t, s, frames(0, 3, 3), 1)
		put(t, s, frames(3, 5, 3), 1)
		data, err := os.ReadFile(segments(dir)[0])
		data[at] ^= 0x41
		must(t, err, os.WriteFile(segments(dir)[0], data, 0o600))
		want := span(0, 5)
		if at >= headerSize {
			want = slices.Delete(want, (at-headerSize)/size, (at-headerSize)/size+1)
		}
		s = open(t, dir)
		if got := drain(t, s); !slices.Equal(got, want) || s.Stats() != (Stats{Damaged: uint64(5 - len(want))}) {
			t.Fatalf("byte %d: got %v and %+v, want %v", at, got, s.Stats(), want)
		}
	}
}

func TestReadsOnPastLongDamageAndMissingFiles(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	put(t, s, frames(0, 30, 100_000), MaxSegment)
	_, err := s.tail.WriteAt(make([]byte, 2_400_000), 150_000)
	if must(t, err); !slices.Equal(drain(t, s), append([]int{0}, span(26, 30)...)) || s.Stats().Damaged != 25 {
		t.Fatalf("%+v", s.Stats())
	}
	put(t, s, frames(30, 33, 1), MaxSegment)
	must(t, os.RemoveAll(dir))
	drain(t, s)
	if put(t, s, frames(33, 35, 1), MaxSegment); !slices.Equal(drain(t, s), span(33, 35)) || s.Stats().Damaged != 28 {
		t.Fatalf("%+v", s.Stats())
	}
}

func TestDamagedCursorCostsOnlyDuplicates(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	put(t, s, frames(0, 3, 1), MaxSegment)
	drain(t, s)
	put(t, s, frames(3, 5, 1), MaxSegment)
	must(t, s.Close(), os.WriteFile(filepath.Join(dir, cursorName), []byte("twelve bytes"), 0o600))
	if got := drain(t, open(t, dir)); !slices.Equal(got, span(0, 5)) {
		t.Error(got)
	}
}

func TestOnlyWhatIsDeliveredIsRemoved(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	put(t, s, frames(0, 3, 1), MaxSegment)
	if must(t, os.WriteFile(filepath.Join(dir, "notes"), nil, 0o600)); RemoveIfDelivered(dir) || len(drain(t, s)) != 3 || !RemoveIfDelivered(dir) {
		t.Error("it is wrong about what waits")
	}
	if left, _ := os.ReadDir(dir); len(left) != 1 || left[0].Name() != "notes" {
		t.Error(left)
	}
}

func TestLaterVersionIsLeftAlone(t *testing.T) {
	dir, later := t.TempDir(), binary.BigEndian.AppendUint16([]byte(format), version+1)
	must(t, os.WriteFile(filepath.Join(dir, "0000000000000000.spool"), binary.BigEndian.AppendUint32(later, checksum(later)), 0o600))
	if _, err := Open(dir); !strings.Contains(fmt.Sprint(err), "has version 2") || len(segments(dir)) != 1 {
		t.Error(err, segments(dir))
	}
}

// Spools that are on users' disks must stay readable.
func TestVersion1IsRead(t *testing.T) {
	const written = "weft spool\x00\x01\x7d\x19\x42\x29" + "\xffwk\xfe\xf8\xb3\x63\x05\x00\x00\x00\x29\x00\x00\x00\x00\x00\x00\x00\x00" +
		"\x00\x00\x00\x00\x00\x00\x00\x07\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01" + "7hh"
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "0000000000000000.spool"), []byte(written), 0o600))
	if got := drain(t, open(t, dir)); !slices.Equal(got, []int{7}) {
		t.Error(got)
	}
}

func TestFullDiskLosesNothingAndMends(t *testing.T) {
	dir := t.TempDir()
	runtime.LockOSThread() // the mount is this thread's alone, and ends with it
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		t.Skip("it needs root")
	}
	must(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	must(t, unix.Mount("tmpfs", dir, "tmpfs", 0, "size=256k"))
	defer func() { must(t, unix.Unmount(dir, unix.MNT_DETACH)) }()
	s, rest, failures := open(t, dir), frames(0, 3000, 500), 0
	var got []int
	for len(rest) > 0 && failures < 100 {
		var err error
		if rest, err = s.Append(rest, MaxSegment); err != nil {
			if failures++; !errors.Is(err, unix.ENOSPC) {
				t.Fatal(err)
			} else if rest, _ = s.Append(rest, MaxSegment); failures%2 == 0 {
				s = open(t, dir)
			}
		}
		got = append(got, drain(t, s)...)
	}
	if !slices.Equal(got, span(0, 3000)) || failures < 5 {
		t.Errorf("got %d records, after %d failures", len(got), failures)
	}
}
