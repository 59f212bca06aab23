package pcap

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// packet is what a reader makes of a record.
type packet struct {
	time    int64
	frame   string
	missing uint32
}

// readAll returns a nil error only for a whole capture.
func readAll(file io.Reader) (packets []packet, err error) {
	r, err := NewReader(file)
	for record := new(Record); err == nil; {
		if err = r.Next(record); err == nil {
			frame := make([]byte, record.FrameLen())
			record.CopyFrame(frame)
			packets = append(packets, packet{record.Time, string(frame), record.Missing})
		} else if errors.Is(err, io.EOF) {
			return packets, nil
		}
	}
	return packets, err
}

// order writes the parts of a capture in one byte order, straight from the formats' specifications.
type order struct{ binary.AppendByteOrder }

func (o order) words(words ...uint32) (data []byte) {
	for _, w := range words {
		data = o.AppendUint32(data, w)
	}
	return data
}

func (o order) halves(first, second uint16) []byte {
	return o.AppendUint16(o.AppendUint16(nil, first), second)
}

func (o order) header(magic, snap, link uint32) []byte {
	return slices.Concat(o.words(magic), o.halves(2, 4), o.words(0, 0, snap, link))
}

func (o order) record(seconds, fraction uint32, data string, missing uint32) []byte {
	return append(o.words(seconds, fraction, uint32(len(data)), uint32(len(data))+missing), data...)
}

func padded(data []byte) []byte { return append(data, make([]byte, -len(data)&3)...) }

func (o order) block(kind uint32, parts ...[]byte) []byte {
	body := padded(slices.Concat(parts...))
	length := uint32(12 + len(body))
	return slices.Concat(o.words(kind, length), body, o.words(length))
}

func (o order) option(code uint16, value ...byte) []byte {
	return padded(append(o.halves(code, uint16(len(value))), value...))
}

func (o order) section(major, minor uint16) []byte {
	return o.block(0x0a0d0d0a, o.words(0x1a2b3c4d), o.halves(major, minor), o.words(1<<32-1, 1<<32-1))
}

func (o order) source(link uint16, snap uint32, options ...[]byte) []byte {
	return o.block(1, o.halves(link, 0), o.words(snap), slices.Concat(options...))
}

func (o order) enhanced(source uint32, units uint64, data string, missing uint32) []byte {
	record := o.record(uint32(units>>32), uint32(units), data, missing)
	return o.block(6, o.words(source), padded(record), o.option(1, 'h', 'i'))
}

func (o order) simple(data string, missing uint32) []byte {
	return o.block(3, o.words(uint32(len(data))+missing), []byte(data))
}

func zipped(data []byte) []byte {
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	_, _ = w.Write(data) // a buffer takes anything
	_ = w.Close()
	return file.Bytes()
}
