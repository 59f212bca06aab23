// Package pcap reads captures as people save them, and writes them.
//
// The reader is our own because gopacket's cuts link types to 8 bits, skips packets of mixed files
// silently, takes a cut pcapng for a whole one, and refuses snap lengths that tcpdump accepts.
package pcap

import (
	"bufio"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// MaxRecord is the most bytes of one packet that a capture may hold, as in libpcap.
const MaxRecord = 256 << 10

// Record is one packet. Its data is valid until the next is read.
type Record struct {
	Time    int64 // nanoseconds since 1970
	Data    []byte
	Missing uint32 // bytes that were on the wire after Data
	link    linkType
}

// Reader reads pcap or pcapng, gzipped or not.
type Reader struct {
	// Nanoseconds is set once the capture has shown that it keeps time finer than microseconds.
	Nanoseconds bool

	in      *bufio.Reader
	swapped bool // the file is big-endian
	next    func(*Record) error
	packets int

	// pcap
	link      linkType
	headerLen int
	// pcapng
	sources []source
	last    int64
}

// ErrCut says that a capture ends in the middle of something.
var ErrCut = errors.New("the capture is cut short")

const (
	magicMicro    = 0xa1b2c3d4
	magicNano     = 0xa1b23c4d
	magicModified = 0xa1b2cd34 // with 8 more bytes in each record's header
	magicGzip     = "\x1f\x8b"

	bufferSize = 1 << 20
)

// NewReader reads the start of a capture.
func NewReader(file io.Reader) (*Reader, error) {
	r := &Reader{in: bufio.NewReaderSize(file, bufferSize)}
	if start, _ := r.in.Peek(len(magicGzip)); string(start) == magicGzip {
		unzipped, err := gzip.NewReader(r.in)
		if err != nil {
			return nil, cut(err)
		}
		r.in = bufio.NewReaderSize(unzipped, bufferSize)
	}
	start, err := r.in.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, cut(err)
	}
	for _, r.swapped = range []bool{false, true} {
		if len(start) < 4 {
			break
		}
		switch magic := r.uint32(start); magic {
		case blockSection:
			r.next = r.nextBlock
			return r, nil
		case magicMicro, magicNano, magicModified:
			r.next = r.nextClassic
			return r, r.startClassic(magic)
		}
	}
	return nil, errors.New("it is not a pcap or pcapng capture")
}

// Next reads the next packet. It returns [io.EOF] only at the end of a whole capture.
func (r *Reader) Next(record *Record) error {
	err := r.next(record)
	switch {
	case err == nil && !record.link.supported():
		err = fmt.Errorf("link type %d is not supported; Ethernet, Linux cooked, raw IP and loopback are", record.link)
	case err == nil:
		r.packets++
		return nil
	case errors.Is(err, io.EOF):
		return io.EOF
	}
	return fmt.Errorf("after %d packets: %w", r.packets, err)
}

// take consumes n bytes, which are valid until the next call.
func (r *Reader) take(n int) ([]byte, error) {
	data, err := r.in.Peek(n)
	if err != nil {
		return nil, cut(err)
	}
	_, err = r.in.Discard(n)
	return data, err
}

// more returns [io.EOF] if nothing follows.
func (r *Reader) more() error {
	_, err := r.in.Peek(1)
	if errors.Is(err, io.ErrUnexpectedEOF) { // from gzip
		return ErrCut
	}
	return err
}

func cut(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return ErrCut
	}
	return err
}

func (r *Reader) uint16(b []byte) uint16 {
	if r.swapped {
		return binary.BigEndian.Uint16(b)
	}
	return binary.LittleEndian.Uint16(b)
}

func (r *Reader) uint32(b []byte) uint32 {
	if r.swapped {
		return binary.BigEndian.Uint32(b)
	}
	return binary.LittleEndian.Uint32(b)
}

// setLengths checks a packet's two lengths. A wire length that cannot be true is not believed.
func (record *Record) setLengths(captured, wire uint32) error {
	const maxMissing = 1 << 24
	if captured > MaxRecord {
		return fmt.Errorf("a packet claims %d bytes, and the most is %d; the capture is damaged", captured, MaxRecord)
	}
	record.Missing = min(max(wire, captured)-captured, maxMissing)
	return nil
}
