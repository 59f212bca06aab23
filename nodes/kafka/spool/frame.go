// Package spool is a queue of records on disk, which survives a kill and a full disk.
//
// A spool is a directory of segments, each named by the number of its first record. A segment is a
// header and then frames, and is only ever appended to, by the run that made it. A frame is
//
//	marker[4] checksum[4] length[4] number[8] id[16] key-length[2] key value
//
// in big-endian order, where the checksum is the CRC-32C of all that follows it and the length is
// that of the whole. After damage, a reader looks for the next marker, and knows from the numbers
// how many records it has missed.
package spool

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"iter"
)

const (
	marker = "\xffwk\xfe" // UTF-8 has neither end

	checksumAt, lengthAt, numberAt, idAt, keyLengthAt, keyAt = 4, 8, 12, 20, 36, 38

	// MaxFrame is the most that a record may take, and MaxKey the longest key.
	MaxFrame, MaxKey = 512 << 10, 1<<16 - 1
)

// Record is a message for a topic.
type Record struct {
	ID         [16]byte
	Key, Value []byte
}

// Size returns the bytes that the record takes in a spool.
func (r *Record) Size() int { return keyAt + len(r.Key) + len(r.Value) }

// Frames is whole records, one after another.
type Frames []byte

// Append adds a record, which must be within [MaxFrame] and [MaxKey].
func (f Frames) Append(r *Record) Frames {
	f = append(f, marker+"\x00\x00\x00\x00"...)
	f = binary.BigEndian.AppendUint32(f, uint32(r.Size()))
	f = append(binary.BigEndian.AppendUint64(f, 0), r.ID[:]...)
	f = binary.BigEndian.AppendUint16(f, uint16(len(r.Key)))
	return append(append(f, r.Key...), r.Value...)
}

// All yields the records, whose keys and values are parts of f.
func (f Frames) All() iter.Seq[Record] {
	return func(yield func(Record) bool) {
		for rest := f; len(rest) > 0; rest = rest[len(rest.first()):] {
			one := rest.first()
			valueAt := keyAt + int(binary.BigEndian.Uint16(one[keyLengthAt:]))
			if !yield(Record{[16]byte(one[idAt:]), one[keyAt:valueAt], one[valueAt:]}) {
				return
			}
		}
	}
}

func (f Frames) first() frame { return frame(f[:binary.BigEndian.Uint32(f[lengthAt:])]) }

type frame []byte

func (f frame) number() uint64 { return binary.BigEndian.Uint64(f[numberAt:]) }

func (f frame) seal(number uint64) {
	binary.BigEndian.PutUint64(f[numberAt:], number)
	binary.BigEndian.PutUint32(f[checksumAt:], checksum(f[lengthAt:]))
}

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

// findFrame returns the first sound frame in data, or nil, and the offset of what follows it.
func findFrame(data []byte) (f frame, end int) {
	for at := 0; ; at++ {
		skip := bytes.Index(data[at:], []byte(marker))
		if at += skip; skip < 0 || len(data)-at < keyAt {
			return nil, 0
		}
		f = data[at:]
		length := binary.BigEndian.Uint32(f[lengthAt:])
		if length >= keyAt && length <= uint32(min(len(f), MaxFrame)) && checksum(f[lengthAt:length]) == binary.BigEndian.Uint32(f[checksumAt:]) {
			return f[:length], at + int(length)
		}
	}
}
