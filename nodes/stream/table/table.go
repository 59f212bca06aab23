package table

import (
	"encoding/binary"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"weft/vector"
	"weft/vector/prefix"
)

// maxTexts bounds the different cells of all versions of a table.
const maxTexts = 16_000_000

// Table maps addresses to rows of texts, by longest prefix. Any goroutine may read it, without waiting.
// Workers carry a number in place of a text, which must still mean the same after a reload.
type Table struct {
	current atomic.Pointer[version]
	texts   atomic.Pointer[[]string] // by number; it only grows

	numbering sync.Mutex
	numbers   map[string]uint32
}

// version is one reading of the file.
type version struct {
	rows     [2]*prefix.Table // by IP version; row 0 is that of all other addresses
	columns  [][]uint32       // the number of each row's text
	prefixes []member         // in order
	ended    bool
}

type member struct {
	netip.Prefix
	row uint32
}

func newTable() *Table {
	t := &Table{numbers: map[string]uint32{"": 0}}
	t.texts.Store(&[]string{""})
	return t
}

func (t *Table) compile(s *sheet) (*version, error) {
	v := &version{ended: s.ended}
	editors := [2]*prefix.Editor{prefix.New(), prefix.New()}
	for _, p := range slices.SortedFunc(maps.Keys(s.prefixes), netip.Prefix.Compare) {
		m := member{p, uint32(1 + s.prefixes[p])}
		v.prefixes = append(v.prefixes, m)
		editors[p.Addr().BitLen()/128].Paint(p, m.row)
	}
	v.rows = [2]*prefix.Table{editors[0].Table(), editors[1].Table()}
	t.numbering.Lock()
	defer t.numbering.Unlock()
	texts := *t.texts.Load()
	defer t.texts.Store(&texts)
	for column := range s.rows[0].cells {
		numbers := make([]uint32, 1, 1+len(s.rows))
		for _, r := range s.rows {
			number, known := t.numbers[r.cells[column]]
			if !known && len(texts) == maxTexts {
				return nil, fmt.Errorf("the table has had %d different cells; delete it and add it again", maxTexts)
			} else if !known {
				number, texts = uint32(len(texts)), append(texts, strings.Clone(r.cells[column]))
				t.numbers[texts[number]] = number
			}
			numbers = append(numbers, number)
		}
		v.columns = append(v.columns, numbers)
	}
	return v, nil
}

// Text returns what a number stands for.
func (t *Table) Text(number uint64) string { return (*t.texts.Load())[number] }

// Find returns the cells for an address, which are empty if no prefix holds it.
func (t *Table) Find(addr netip.Addr) []string {
	v, at := t.current.Load(), uint32(0)
	if addr.IsValid() {
		at = v.rows[addr.BitLen()/128].Get(addr)
	}
	return t.cells(v, at)
}

func (t *Table) cells(v *version, at uint32) (cells []string) {
	for _, column := range v.columns {
		cells = append(cells, t.Text(uint64(column[at])))
	}
	return cells
}

// Words is a column of a vector of events.
type Words = [vector.Size]uint64

// Finder looks up a vector of addresses at a time, for one worker.
type Finder struct {
	table   *Table
	batch   prefix.Batch
	bytes   []byte
	offsets [vector.Size]uint32
	found   [vector.Size]uint32
}

// NewFinder returns a finder.
func (t *Table) NewFinder() *Finder {
	f := &Finder{table: t, bytes: make([]byte, 16*(vector.Size+1))}
	for i := range f.offsets {
		f.offsets[i] = uint32(16 * i)
	}
	return f
}

// Find takes n events, of which those listed by IP version have an address: in two words, from the top
// bit of the first on. It gives each the numbers of its cells, in those columns that are not nil.
func (f *Finder) Find(n int, address [2]*Words, events [2][]vector.Row, columns []*Words) {
	for i := range n {
		key := (*[16]byte)(f.bytes[16*i:])
		binary.BigEndian.PutUint64(key[:], address[0][uint8(i)])
		binary.BigEndian.PutUint64(key[8:], address[1][uint8(i)])
	}
	v := f.table.current.Load()
	clear(f.found[:n])
	for six, rows := range events {
		if len(rows) > 0 {
			v.rows[six].Lookup(&f.batch, f.bytes, &f.offsets, rows, &f.found)
		}
	}
	for c, numbers := range v.columns {
		if to := columns[c]; to != nil {
			for i, at := range f.found[:n] {
				to[uint8(i)] = uint64(numbers[at])
			}
		}
	}
}
