package prefix

import (
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"weft/vector"
)

// routes is the slow twin of a table.
type routes map[netip.Prefix]uint32

// cover returns the value of the longest route that holds all of p.
func (rs routes) cover(p netip.Prefix) (value uint32) {
	longest := -1
	for route, v := range rs {
		if route.Bits() > longest && route.Bits() <= p.Bits() && route.Contains(p.Addr()) {
			longest, value = route.Bits(), v
		}
	}
	return value
}

// repaint brings one region of a table into line with the routes.
func (rs routes) repaint(e *Editor, region netip.Prefix) {
	e.Paint(region, rs.cover(region))
	for _, p := range slices.SortedFunc(maps.Keys(rs), inPaintingOrder) {
		if p.Bits() > region.Bits() && region.Contains(p.Addr()) {
			e.Paint(p, rs[p])
		}
	}
}

func inPaintingOrder(a, b netip.Prefix) int {
	if order := a.Addr().Compare(b.Addr()); order != 0 {
		return order
	}
	return a.Bits() - b.Bits()
}

func (rs routes) table(e *Editor, bits int) *Table {
	rs.repaint(e, netip.PrefixFrom(address(make([]byte, bits/8)), 0))
	return e.Table()
}

func address(bytes []byte) netip.Addr {
	addr, _ := netip.AddrFromSlice(bytes)
	return addr
}

// randomPrefix often lies near one of the routes, so that they nest and share nodes at every depth.
func (rs routes) randomPrefix(random *rand.Rand, bits int) netip.Prefix {
	bytes, kept := make([]byte, bits/8), 0
	if len(rs) > 0 && random.IntN(8) > 0 {
		near := slices.SortedFunc(maps.Keys(rs), inPaintingOrder)[random.IntN(len(rs))]
		kept = copy(bytes, near.Addr().AsSlice()[:max(near.Bits()/8-random.IntN(2), 0)])
	}
	for i := kept; i < len(bytes); i++ {
		bytes[i] = []byte{0, 255, byte(random.Uint32()), byte(random.Uint32())}[random.IntN(4)]
	}
	return netip.PrefixFrom(address(bytes), max(random.IntN(bits+1), random.IntN(bits+1))).Masked()
}

func randomRoutes(random *rand.Rand, bits, n int) routes {
	rs := routes{}
	for len(rs) < n {
		rs[rs.randomPrefix(random, bits)] = []uint32{0, 1, MaxValue, random.Uint32N(MaxValue)}[random.IntN(4)]
	}
	return rs
}

// borders returns the addresses on both sides of both ends of each route.
func (rs routes) borders() (addrs []netip.Addr) {
	for _, p := range slices.SortedFunc(maps.Keys(rs), inPaintingOrder) {
		last := p.Addr().AsSlice()
		for bit := p.Bits(); bit < 8*len(last); bit++ {
			last[bit/8] |= 0x80 >> (bit % 8)
		}
		addrs = append(addrs, p.Addr().Prev(), p.Addr(), address(last), address(last).Next())
	}
	return slices.DeleteFunc(addrs, func(a netip.Addr) bool { return !a.IsValid() })
}

// layOut packs addresses as keys, one to a row.
func layOut(addrs []netip.Addr, rowOf func(int) vector.Row) (keys []byte, at *[vector.Size]uint32, rows []vector.Row) {
	at = new([vector.Size]uint32)
	for i, addr := range addrs {
		at[rowOf(i)], rows = uint32(len(keys)), append(rows, rowOf(i))
		keys = append(keys, addr.AsSlice()...)
	}
	return keys, at, rows
}

// check compares Get, Lookup and the portable kernels with the twin.
func check(t *testing.T, table *Table, rs routes, addrs []netip.Addr) {
	t.Helper()
	for addrs := range slices.Chunk(addrs, vector.Size/2) {
		keys, at, rows := layOut(addrs, func(i int) vector.Row { return vector.Row(2*i + 1) })
		var want, got, portable [vector.Size]uint32
		for i, addr := range addrs {
			value := rs.cover(netip.PrefixFrom(addr, addr.BitLen()))
			if want[rows[i]] = value; table.Get(addr) != value {
				t.Fatalf("%v has the value %d, want %d", addr, table.Get(addr), value)
			}
		}
		table.Lookup(new(Batch), keys, at, rows, &got)
		b := &Batch{keys: keys, at: at, values: &portable}
		enter := enterPortable
		if table.Compact() {
			enter = enterCompact
		}
		for n, depth := enter(table, b, rows), table.rootBytes(); n > 0; depth++ {
			n = descendPortable(table, b, n, depth)
		}
		if got != want || portable != want {
			t.Fatalf("for %v\nLookup   %v\nportable %v\nwant     %v", addrs, got, portable, want)
		}
	}
}

func bothVersions(t *testing.T, test func(t *testing.T, random *rand.Rand, bits int)) {
	t.Helper()
	t.Run("IPv4", func(t *testing.T) { test(t, rand.New(rand.NewPCG(1, 4)), 32) })
	t.Run("IPv6", func(t *testing.T) { test(t, rand.New(rand.NewPCG(1, 6)), 128) })
}

func TestLongestPrefixWins(t *testing.T) {
	bothVersions(t, func(t *testing.T, random *rand.Rand, bits int) {
		t.Helper()
		for _, n := range []int{1, 2, 10, 50, 300} {
			rs := randomRoutes(random, bits, n)
			check(t, rs.table(New(), bits), rs, rs.borders())
			check(t, rs.table(NewCompact(), bits), rs, rs.borders())
		}
	})
}

func TestEditsLeaveOlderTablesValid(t *testing.T) {
	bothVersions(t, func(t *testing.T, random *rand.Rand, bits int) {
		t.Helper()
		rs := randomRoutes(random, bits, 30)
		tables, twins, ever := []*Table{rs.table(New(), bits)}, []routes{maps.Clone(rs)}, maps.Clone(rs)
		for round := range 20 {
			latest := tables[len(tables)-1]
			abandoned := latest.Edit() // as by a change that fails later
			abandoned.Paint(rs.randomPrefix(random, bits), 99)
			abandoned.Table()

			e := latest.Edit()
			for range 3 {
				p := rs.randomPrefix(random, bits)
				if random.IntN(3) == 0 {
					p = slices.SortedFunc(maps.Keys(rs), inPaintingOrder)[random.IntN(len(rs))]
					delete(rs, p)
				} else {
					rs[p], ever[p] = uint32(100+round), 0
				}
				rs.repaint(e, p)
			}
			tables, twins = append(tables, e.Table()), append(twins, maps.Clone(rs))
		}
		for i, table := range tables {
			check(t, table, twins[i], ever.borders())
		}
	})
}

// Nodes with all 256 runs, so many that lookups prefetch, and a whole vector of rows in them.
func TestLargeTableOfFullNodes(t *testing.T) {
	addr := func(n int) netip.Addr { return netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)}) }
	const hosts = 600 * 256
	e := New()
	for n := range hosts {
		e.Paint(netip.PrefixFrom(addr(n), 32), uint32(n))
	}
	table := e.Table()
	var addrs []netip.Addr
	var want, got [vector.Size]uint32
	for r := range want {
		addrs, want[r] = append(addrs, addr(r*599)), uint32(r*599)
	}
	keys, at, rows := layOut(addrs, func(i int) vector.Row { return vector.Row(i) })
	var b Batch
	if table.Lookup(&b, keys, at, nil, &got); got != [vector.Size]uint32{} {
		t.Errorf("no rows gave %v", got)
	}
	if table.Lookup(&b, keys, at, rows, &got); got != want || !b.large {
		t.Errorf("got %v; prefetching is %v", got, b.large)
	}
}

func TestChurnMakesATableWasteful(t *testing.T) {
	host := netip.MustParsePrefix("2001:db8::1/128")
	table := routes{host: 1}.table(New(), 128)
	fresh, edits := table.Bytes(), 0
	for ; !table.Wasteful(); edits++ {
		if table.Bytes() > 3*fresh {
			t.Fatalf("a table of %d bytes grew to %d, and does not say so", fresh, table.Bytes())
		}
		e := table.Edit()
		e.Paint(host, uint32(2+edits))
		table = e.Table()
	}
	if edits < 100 {
		t.Errorf("it asks to be made anew after only %d edits", edits)
	}
}
