// Package record is what a table needs for its entries to leave the process as records: a way to
// learn which have changed, and a reader of fields. Numbers in records are big-endian.
package record

import "encoding/binary"

// AppendName appends a text of up to 255 bytes, after its length.
func AppendName(b []byte, name string) []byte { return append(append(b, byte(len(name))), name...) }

// Reader takes fields off a record. Past its end they are zero, so one check at the end is enough.
type Reader struct {
	rest  []byte
	short bool
}

// NewReader starts at a record's first field.
func NewReader(record []byte) Reader { return Reader{rest: record} }

// Sound reports whether every field so far was there.
func (r *Reader) Sound() bool { return !r.short }

// More reports whether any bytes are left.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Bytes takes n bytes, or returns nil if there are fewer.
func (r *Reader) Bytes(n int) (field []byte) {
	if uint(n) > uint(len(r.rest)) {
		r.rest, r.short = nil, true
		return nil
	}
	field, r.rest = r.rest[:n:n], r.rest[n:]
	return field
}

// Name undoes [AppendName].
func (r *Reader) Name() []byte { return r.Bytes(int(r.Uint8())) }

// Uint8 takes one byte.
func (r *Reader) Uint8() uint8 {
	if field := r.Bytes(1); field != nil {
		return field[0]
	}
	return 0
}

// Uint16 takes two bytes.
func (r *Reader) Uint16() uint16 {
	if field := r.Bytes(2); field != nil {
		return binary.BigEndian.Uint16(field)
	}
	return 0
}

// Uint32 takes four bytes.
func (r *Reader) Uint32() uint32 {
	if field := r.Bytes(4); field != nil {
		return binary.BigEndian.Uint32(field)
	}
	return 0
}

// Uint64 takes eight bytes.
func (r *Reader) Uint64() uint64 { return uint64(r.Uint32())<<32 | uint64(r.Uint32()) }

// Uvarint undoes [binary.AppendUvarint].
func (r *Reader) Uvarint() uint64 {
	value, n := binary.Uvarint(r.rest)
	if n == 0 {
		n = -1
	}
	r.Bytes(n)
	return value
}

// Rest takes all that is left.
func (r *Reader) Rest() []byte { return r.Bytes(len(r.rest)) }
