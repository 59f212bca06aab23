package match

import (
	"encoding/binary"
	"errors"

	"weft/vector/record"
)

const stateVersion = 1

func (s *stage) Save(b []byte) []byte {
	b = binary.BigEndian.AppendUint64(append(b, stateVersion), uint64(s.heard))
	for i, schema := range s.inputs {
		side := &s.sides[i]
		b = binary.AppendUvarint(binary.BigEndian.AppendUint64(b, uint64(side.watermark)), uint64(len(side.early.Items)))
		for _, r := range side.early.Items {
			b = schema.Append(b, r)
		}
		b = binary.AppendUvarint(b, uint64(side.open.Len()))
		for e := side.open.Front(); e != nil; e = e.Next() {
			b = schema.Append(b, rowOf(e))
		}
	}
	return b
}

func (s *stage) Load(state []byte) error {
	r := record.NewReader(state)
	if r.Uint8() != stateVersion {
		return errors.New("its open patterns were saved by a later version")
	}
	s.heard, s.resumed = int64(r.Uint64()), true
	for i, schema := range s.inputs {
		s.sides[i].watermark = int64(r.Uint64())
		for n := r.Uvarint(); n > 0 && r.Sound(); n-- {
			s.sides[i].early.Push(schema.Read(&r))
		}
		for n := r.Uvarint(); n > 0 && r.Sound(); n-- {
			s.remember(i, schema.Read(&r))
		}
	}
	if !r.Sound() {
		return errors.New("its open patterns are cut short")
	}
	return nil
}
