package row

import (
	"encoding/binary"
	"net/netip"

	"weft/vector/record"
)

// Append appends a value in a form fit for keys and saved state. Numbers and addresses keep their order.
func (t Type) Append(b []byte, v Value) []byte {
	switch addr := v.Prefix.Addr(); t {
	case Text:
		return AppendBytes(b, v.Text)
	case Number, Time:
		return binary.BigEndian.AppendUint64(b, v.Number)
	default:
		b, _ = addr.AppendBinary(append(b, byte(addr.BitLen()/8))) // it cannot fail
		return append(b, byte(v.Prefix.Bits()))
	}
}

// Read undoes [Type.Append].
func (t Type) Read(r *record.Reader) Value {
	switch t {
	case Text:
		return Value{Text: string(ReadBytes(r))}
	case Number, Time:
		return Value{Number: r.Uint64()}
	default:
		addr, _ := netip.AddrFromSlice(r.Name()) // no bytes make no address
		return Value{Prefix: netip.PrefixFrom(addr, int(r.Uint8()))}
	}
}

// AppendBytes appends bytes of any length, after that.
func AppendBytes[T string | []byte](b []byte, bytes T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(bytes))), bytes...)
}

// ReadBytes undoes [AppendBytes].
func ReadBytes(r *record.Reader) []byte { return r.Bytes(int(r.Uvarint())) }

// AppendFlag appends a truth value, as one byte.
func AppendFlag(b []byte, set bool) []byte {
	if set {
		return append(b, 1)
	}
	return append(b, 0)
}

// Append appends a whole row.
func (s Schema) Append(b []byte, r *Row) []byte {
	b = binary.BigEndian.AppendUint64(b, uint64(r.Time))
	for i, f := range s {
		b = f.Type.Append(b, r.Values[i])
	}
	return append(AppendFlag(binary.BigEndian.AppendUint32(b, r.Revision), r.Incomplete), r.ID[:]...)
}

// Read undoes [Schema.Append].
func (s Schema) Read(from *record.Reader) *Row {
	r := &Row{Time: int64(from.Uint64()), Values: make([]Value, len(s))}
	for i, f := range s {
		r.Values[i] = f.Type.Read(from)
	}
	r.Revision, r.Incomplete = from.Uint32(), from.Uint8() != 0
	copy(r.ID[:], from.Bytes(len(r.ID)))
	return r
}
