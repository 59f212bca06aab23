package pcap

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"weft/vector"
)

func TestWrittenCapturesReadBack(t *testing.T) {
	const at = 1_700_000_000_123_456_789
	longest := strings.Repeat("x", vector.MaxItem)
	for _, c := range []struct {
		name        string
		nanoseconds bool
		magic       string
		time        int64
	}{
		{"a.pcap", false, "\xd4\xc3\xb2\xa1", at - 789},
		{"a.pcap", true, "\x4d\x3c\xb2\xa1", at},
		{"a.PcapNG", false, "\n\r\r\n", at},
	} {
		var file bytes.Buffer
		w := NewWriter(&file, c.name, c.nanoseconds)
		if err := w.Flush(); err != nil {
			t.Fatal(err)
		}
		if got, err := readAll(bytes.NewReader(file.Bytes())); len(got) > 0 || err != nil || !strings.HasPrefix(file.String(), c.magic) {
			t.Errorf("%+v: an empty capture is %q: %v", c, &file, err)
		}
		want := []packet{{0, "", 0}, {c.time, longest[:MaxRecord], vector.MaxItem - MaxRecord + 1}}
		w.Write(0, nil, 0)
		w.Write(at, []byte(longest), 1)
		for n := range uint32(4) { // every amount of padding
			w.Write(at, []byte(frame[:15+n]), n)
			want = append(want, packet{c.time, frame[:15+n], n})
		}
		if err := w.Flush(); err != nil {
			t.Fatal(err)
		}
		if got, err := readAll(bytes.NewReader(file.Bytes())); !slices.Equal(got, want) || err != nil {
			t.Errorf("%+v: read %d packets that differ, and %v", c, len(got), err)
		}
		r, err := NewReader(&file)
		if err != nil || r.Next(&Record{}) != nil || r.Nanoseconds != (c.time == at) {
			t.Errorf("%+v: the reader mistakes the resolution: %v", c, err)
		}
	}
}

func TestWriteErrorSticks(t *testing.T) {
	reader, file := io.Pipe()
	_ = reader.Close()
	for _, name := range []string{"a.pcap", "a.pcapng"} {
		for _, size := range []int{60, MaxRecord} { // one fails in Flush, the other in Write
			w := NewWriter(file, name, false)
			w.Write(1, make([]byte, size), 0)
			if first, second := w.Flush(), w.Flush(); !errors.Is(first, io.ErrClosedPipe) || !errors.Is(second, io.ErrClosedPipe) {
				t.Errorf("%s: got %v, then %v", name, first, second)
			}
		}
	}
}
