package window

import (
	"encoding/binary"

	"weft/nodes/stream/row"
	"weft/vector/record"
)

func appendNumbers[T ~int | ~int64 | ~uint32 | ~uint64](b []byte, numbers ...T) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, uint64(n))
	}
	return b
}

// each calls read as often as the next number says, while there is anything to read.
func each(r *record.Reader, read func()) {
	for n := r.Uvarint(); n > 0 && r.Sound(); n-- {
		read()
	}
}

func (c *common) save(b []byte) []byte {
	b = appendNumbers(b, c.watermark, int64(len(c.spoiled)))
	for _, s := range c.spoiled {
		b = appendNumbers(b, s.first, s.last)
	}
	return b
}

func (c *common) load(r *record.Reader) {
	c.watermark = int64(r.Uvarint())
	each(r, func() { c.Spoil(int64(r.Uvarint()), int64(r.Uvarint())) })
}

func (f *fixed) Save(b []byte) []byte {
	b = appendNumbers(f.save(b), len(f.panes))
	for _, p := range f.panes {
		b = appendNumbers(b, p.start, int64(len(p.groups)))
		for key, t := range p.groups {
			b = t.save(row.AppendBytes(b, key))
		}
	}
	b = appendNumbers(b, len(f.revisions))
	for end, v := range f.revisions {
		b = appendNumbers(b, end, int64(v.number), int64(len(v.changed)))
		for key := range v.changed {
			b = row.AppendBytes(b, key)
		}
	}
	return b
}

func (f *fixed) Load(r *record.Reader) {
	f.load(r)
	each(r, func() {
		p := &pane{start: int64(r.Uvarint()), groups: map[string]totals{}}
		each(r, func() {
			key, t := string(row.ReadBytes(r)), loadTotals(f.Funcs, r)
			p.groups[key], p.weight = t, p.weight+t.weight()
		})
		f.panes, f.held = append(f.panes, p), f.held+p.weight
	})
	each(r, func() {
		end, v := int64(r.Uvarint()), &revision{uint32(r.Uvarint()), map[string]bool{}}
		each(r, func() { v.changed[string(row.ReadBytes(r))] = true })
		f.revisions[end] = v
	})
}

func (s *sessions) Save(b []byte) []byte {
	b = appendNumbers(s.save(b), len(s.early.Items))
	for _, p := range s.early.Items {
		b = row.AppendFlag(appendNumbers(row.AppendBytes(b, p.Key), p.First, p.Last), p.Closes)
		b = appendNumbers(b, p.Values...)
	}
	b = appendNumbers(b, len(s.groups))
	for key, all := range s.groups {
		b = appendNumbers(row.AppendBytes(b, key), len(all))
		for _, x := range all {
			b = x.totals.save(appendNumbers(b, x.start, x.end, int64(x.revision)))
			b = row.AppendFlag(row.AppendFlag(b, x.closed), x.stale)
		}
	}
	return b
}

func (s *sessions) Load(r *record.Reader) {
	s.load(r)
	each(r, func() {
		p := &Part{Key: row.ReadBytes(r), First: int64(r.Uvarint()), Last: int64(r.Uvarint()), Closes: r.Uint8() != 0}
		for range s.Funcs {
			p.Values = append(p.Values, r.Uvarint())
		}
		s.early.Push(p)
		s.held++
	})
	each(r, func() {
		key := string(row.ReadBytes(r))
		each(r, func() {
			x := &session{key: key, start: int64(r.Uvarint()), end: int64(r.Uvarint()), revision: uint32(r.Uvarint())}
			x.totals, x.closed, x.stale = loadTotals(s.Funcs, r), r.Uint8() != 0, r.Uint8() != 0
			s.groups[key], s.held = append(s.groups[key], x), s.held+x.totals.weight()
			if s.agenda.Push(appointment{x.end, x}); x.stale {
				s.changed = append(s.changed, x)
			}
		})
	})
}
