package pcap

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"weft/vector"
)

const (
	ip4, ip6 = "\x45 four", "\x60 and six"
	frame    = "dstmacsrcmac\x08\x00" + ip4
	// madeUp starts the frame of a packet whose link has no MACs.
	madeUp           = "\x02\xfc\x00\x00\x00\x01\x02\xfc\x00\x00\x00\x02"
	framed4, framed6 = madeUp + "\x08\x00" + ip4, madeUp + "\x86\xdd" + ip6
)

// part is a header, record or block, and the packet that it holds, if any.
type part struct {
	data []byte
	want []packet
}

func meta(data []byte) part { return part{data: data} }

func holds(data []byte, time int64, frame string, missing uint32) part {
	return part{data, []packet{{time, frame, missing}}}
}

func join(parts []part) (whole part) {
	for _, p := range parts {
		whole.data, whole.want = append(whole.data, p.data...), append(whole.want, p.want...)
	}
	return whole
}

// forms returns captures as people save them, in both byte orders.
func forms() map[string][]part {
	little, big := order{binary.LittleEndian}, order{binary.BigEndian}
	all := map[string][]part{}
	for suffix, orders := range map[string][2]order{", little-endian": {little, big}, ", big-endian": {big, little}} {
		for name, parts := range formsIn(orders[0], orders[1]) {
			all[name+suffix] = parts
		}
	}
	return all
}

func formsIn(o, other order) map[string][]part {
	classic := func(snap, link uint32, data, want string) []part {
		return []part{meta(o.header(0xa1b2c3d4, snap, link)), holds(o.record(1, 2, data, 0), 1e9+2e3, want, 0)}
	}
	timed := func(units uint64, want int64, options ...[]byte) []part {
		return []part{meta(o.section(1, 0)), meta(o.source(1, 0, options...)), holds(o.enhanced(0, units, frame, 0), want, frame, 0)}
	}
	offset := func(seconds int64) []byte { return o.option(14, o.AppendUint64(nil, uint64(seconds))...) }
	length := uint32(len(frame))
	return map[string][]part{
		"empty": {meta(o.header(0xa1b2c3d4, 65535, 1))},
		"several": {
			meta(o.header(0xa1b2c3d4, 65535, 1)),
			holds(o.record(1, 0, frame, 1000), 1e9, frame, 1000),
			holds(o.record(2, 0, "", 60), 2e9, "", 60),
			holds(o.record(4e9, 999999, frame, 0), 4e18+999999e3, frame, 0),
		},
		"nanoseconds":           {meta(o.header(0xa1b23c4d, 65535, 1)), holds(o.record(1, 2, frame, 0), 1e9+2, frame, 0)},
		"modified":              {meta(o.header(0xa1b2cd34, 65535, 1)), holds(append(o.words(1, 2, length, length, 7, 7), frame...), 1e9+2e3, frame, 0)},
		"wire length too small": {meta(o.header(0xa1b2c3d4, 65535, 1)), holds(append(o.words(0, 0, length, 1), frame...), 0, frame, 0)},
		"wire length too large": {meta(o.header(0xa1b2c3d4, 65535, 1)), holds(o.record(0, 0, frame, 1<<31), 0, frame, 1<<24)},
		"snap length 0":         classic(0, 1, frame, frame),
		"snap length too small": classic(4, 1, frame, frame),
		"snap length huge":      classic(1<<31-1, 1, frame, frame),
		"FCS bits":              classic(0, 0x24000001, frame, frame),
		"SLL":                   classic(0, 113, "\x00\x00\x00\x01\xff\xffaddress.\x86\xdd"+ip6, framed6),
		"SLL2":                  classic(0, 276, "\x08\x00"+strings.Repeat("\xff", 18)+ip4, framed4),
		"SLL2 cut in its own":   classic(0, 276, strings.Repeat("x", 19), strings.Repeat("x", 13)),
		"raw":                   classic(0, 101, ip6, framed6),
		"raw and empty":         classic(0, 101, "", madeUp+"\x00\x00"),
		"IPv4":                  classic(0, 228, ip4, framed4),
		"IPv6":                  classic(0, 229, ip6, framed6),
		"null":                  classic(0, 0, string(o.words(30))+ip6, framed6),
		"loop":                  classic(0, 108, "\x00\x00\x00\x02"+ip4, framed4),

		"pcapng, empty": {meta(o.section(1, 2))},
		"pcapng, mixed": {
			meta(o.section(1, 0)), meta(o.source(1, 0, o.option(2, 'e', 't', 'h'), o.option(0))), meta(o.source(101, 0, o.option(9, 9))),
			holds(o.enhanced(1, 5, ip4, 0), 5, framed4, 0),
			meta(o.block(5, o.words(0, 0, 0))), meta(o.block(0xbad)),
			holds(o.enhanced(0, 5, frame, 3), 5e3, frame, 3),
			holds(o.block(2, o.halves(1, 9), o.record(0, 7, ip6, 0)), 7, framed6, 0),
			meta(other.section(1, 0)), meta(other.source(229, 0)),
			holds(other.enhanced(0, 1<<40, ip6, 0), 1<<40*1e3, framed6, 0),
		},
		"pcapng, simple blocks": {
			meta(o.section(1, 0)), meta(o.source(1, 17)),
			holds(o.simple(frame[:15], 0), 0, frame[:15], 0),
			holds(o.enhanced(0, 9, frame[:14], 0), 9e3, frame[:14], 0),
			holds(o.simple(frame[:17], 50), 9e3, frame[:17], 50), // the padding is not part of it
		},
		"pcapng, seconds":        timed(1_700_000_000, 1_700_000_000e9, o.option(9, 0)),
		"pcapng, 2^-20":          timed(3<<19, 1.5e9, o.option(9, 0x80|20)),
		"pcapng, 2^-63":          timed(3<<62, 1.5e9, o.option(9, 0x80|63)),
		"pcapng, 10^-19":         timed(15e18, 1.5e9, o.option(9, 19)),
		"pcapng, offset":         timed(5e6, 3e9, offset(-2)),
		"pcapng, before 1970":    timed(0, 0, offset(-1<<63)),
		"pcapng, the far future": timed(1<<64-1, latest, o.option(9, 0), offset(1<<63-1)),
	}
}

func TestEveryFormIsRead(t *testing.T) {
	for name, parts := range forms() {
		whole := join(parts)
		half := len(whole.data) / 2
		for how, file := range map[string]io.Reader{
			"plain":            bytes.NewReader(whole.data),
			"a byte at a time": iotest.OneByteReader(bytes.NewReader(whole.data)),
			"gzipped in two":   bytes.NewReader(append(zipped(whole.data[:half]), zipped(whole.data[half:])...)),
		} {
			if got, err := readAll(file); !slices.Equal(got, whole.want) || err != nil {
				t.Errorf("%s, %s: got %#v and %v, want %#v", name, how, got, err, whole.want)
			}
		}
	}
}

func TestCutCaptureGivesItsWholePacketsThenSaysSo(t *testing.T) {
	for _, name := range []string{"several, little-endian", "modified, big-endian", "pcapng, mixed, big-endian"} {
		parts := forms()[name]
		for i, last := range parts {
			before := join(parts[:i])
			for n := 1; n < len(last.data); n++ {
				data := slices.Concat(before.data, last.data[:n])
				if len(data) < 4 {
					continue // too little to know it for a capture
				}
				if got, err := readAll(bytes.NewReader(data)); !slices.Equal(got, before.want) || !errors.Is(err, ErrCut) {
					t.Fatalf("%s, cut at %d: %d packets and %v", name, len(data), len(got), err)
				}
			}
		}
	}
}

func TestCutGzipSaysSo(t *testing.T) {
	for _, name := range []string{"several, little-endian", "pcapng, simple blocks, big-endian"} {
		whole := join(forms()[name])
		data := zipped(whole.data)
		for n := len(magicGzip); n < len(data); n++ {
			got, err := readAll(bytes.NewReader(data[:n]))
			if !slices.Equal(got, whole.want[:len(got)]) || !errors.Is(err, ErrCut) || n == len(data)-1 && len(got) < len(whole.want) {
				t.Fatalf("%s, cut at %d: %d packets and %v", name, n, len(got), err)
			}
		}
	}
}

func TestLargestRecordFitsABuffer(t *testing.T) {
	o, data := order{binary.LittleEndian}, ip4+strings.Repeat("x", MaxRecord-len(ip4))
	record, block := o.record(0, 0, data, 0), o.enhanced(0, 0, data, 0)
	for _, file := range [][]byte{
		slices.Concat(o.header(magicMicro, 0, 101), bytes.Repeat(record, 5)), // so that one straddles a refill
		slices.Concat(o.section(1, 0), o.source(101, 0), o.block(10, make([]byte, 2*bufferSize)), bytes.Repeat(block, 5)),
	} {
		got, err := readAll(bytes.NewReader(file))
		want := packet{frame: madeUp + "\x08\x00" + data}
		if !slices.Equal(got, slices.Repeat([]packet{want}, 5)) || len(got[0].frame) > vector.MaxItem || err != nil {
			t.Errorf("got %d packets and %v", len(got), err)
		}
	}
}

type damage struct {
	data []byte
	want string
}

func damaged() map[string]damage {
	o := order{binary.LittleEndian}
	start, good := o.section(1, 0), o.enhanced(0, 0, frame, 0)
	after := func(blocks ...[]byte) []byte {
		return slices.Concat(start, o.source(1, 0), good, slices.Concat(blocks...))
	}
	const block = "after 1 packets: a pcapng block is damaged"
	return map[string]damage{
		"nothing":              {nil, "not a pcap or pcapng"},
		"text":                 {[]byte("hello, world"), "not a pcap or pcapng"},
		"gzipped text":         {zipped([]byte("hello, world")), "not a pcap or pcapng"},
		"huge record":          {append(o.header(magicMicro, 0, 1), o.words(0, 0, MaxRecord+1, 0)...), "claims 262145 bytes"},
		"unknown link":         {append(o.header(magicMicro, 0, 105), o.record(0, 0, frame, 0)...), "link type 105 is not supported"},
		"version 2":            {o.section(2, 0), "not of pcapng version 1"},
		"no byte order":        {after(o.block(blockSection, o.words(1, 1, 0, 0))), block},
		"length 0":             {after(o.words(99, 0, 0)), block},
		"odd length":           {after(o.words(99, 13, 13, 13)), block},
		"huge block":           {after(o.words(blockEnhanced, 1<<32-4, 0)), block},
		"lengths differ":       {after(o.words(99, 12, 16)), block},
		"no such interface":    {after(o.enhanced(1, 0, frame, 0)), block},
		"forgotten interface":  {after(start, o.simple(frame, 0)), block},
		"data past its block":  {after(o.block(blockEnhanced, o.words(0, 0, 0, 1, 1))), block},
		"empty packet block":   {after(o.block(blockEnhanced)), block},
		"empty simple block":   {after(o.block(blockSimple)), block},
		"empty interface":      {after(o.block(blockInterface)), block},
		"option past its end":  {after(o.source(1, 0, o.halves(2, 1))), block},
		"resolution of 2^-64":  {after(o.source(1, 0, o.option(9, 0x80|64))), "too fine"},
		"resolution of 10^-20": {after(o.source(1, 0, o.option(9, 20))), "too fine"},
	}
}

func TestDamageIsNamed(t *testing.T) {
	for name, d := range damaged() {
		if _, err := readAll(bytes.NewReader(d.data)); err == nil || !strings.Contains(err.Error(), d.want) {
			t.Errorf("%s: got %v, want %s", name, err, d.want)
		}
	}
}

func TestFailedReadIsNotTheEnd(t *testing.T) {
	whole := join(forms()["several, big-endian"])
	for _, n := range []int{0, 10, 30, len(whole.data)} {
		file := io.MultiReader(bytes.NewReader(whole.data[:n]), iotest.ErrReader(io.ErrClosedPipe))
		if _, err := readAll(file); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("after %d bytes, got %v", n, err)
		}
	}
}

func FuzzReader(f *testing.F) {
	for _, parts := range forms() {
		f.Add(join(parts).data)
	}
	for _, d := range damaged() {
		f.Add(d.data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		whole, _ := readAll(bytes.NewReader(data))
		for _, p := range whole {
			if len(p.frame) > vector.MaxItem || p.time < 0 || p.time > latest+1e9 || p.missing > 1<<24 {
				t.Fatalf("a frame of %d+%d bytes at %d", len(p.frame), p.missing, p.time)
			}
		}
		if half, _ := readAll(bytes.NewReader(data[:len(data)/2])); len(half) > len(whole) || !slices.Equal(half, whole[:len(half)]) {
			t.Fatal("half the capture has packets that the whole lacks")
		}
	})
}
