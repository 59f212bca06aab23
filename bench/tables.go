package bench

import (
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"slices"

	"weft/vector"
)

func between(rng *rand.Rand, low, high uint32) uint32 { return low + rng.Uint32N(high-low) }

// within returns a random address of a prefix.
func within(rng *rand.Rand, p netip.Prefix) netip.Addr {
	bytes := p.Addr().AsSlice()
	for i := range bytes {
		bytes[i] |= byte(rng.Uint32()) & (0xff >> min(max(p.Bits()-8*i, 0), 8))
	}
	addr, _ := netip.AddrFromSlice(bytes)
	return addr
}

// share is how many prefixes in a thousand have a length, roughly as on the Internet.
type share struct{ length, perMille int }

// internetTable returns distinct prefixes, in order.
func internetTable(rng *rand.Rand, count int, six bool) []netip.Prefix {
	shares := []share{{16, 15}, {17, 10}, {18, 15}, {19, 25}, {20, 45}, {21, 55}, {22, 115}, {23, 105}, {24, 615}}
	address := func() netip.Addr { return vector.Addr4(between(rng, 11<<24, 198<<24)) }
	if six {
		shares = []share{{29, 30}, {32, 120}, {36, 40}, {40, 100}, {44, 110}, {46, 30}, {47, 40}, {48, 530}}
		blocks := make([]netip.Prefix, 30000)
		for i := range blocks {
			var start [16]byte
			binary.BigEndian.PutUint32(start[:], between(rng, 0x24000000, 0x2c100000))
			blocks[i] = netip.PrefixFrom(netip.AddrFrom16(start), 32)
		}
		address = func() netip.Addr { return within(rng, blocks[rng.IntN(len(blocks))]) }
	}
	var lengths []int
	for _, s := range shares {
		lengths = append(lengths, slices.Repeat([]int{s.length}, s.perMille)...)
	}
	var table []netip.Prefix
	for len(table) < count {
		for range count - len(table) + count/64 { // some are drawn twice
			if a := address(); a.IsGlobalUnicast() {
				table = append(table, netip.PrefixFrom(a, lengths[rng.IntN(len(lengths))]).Masked())
			}
		}
		slices.SortFunc(table, netip.Prefix.Compare)
		table = slices.Compact(table)
	}
	rng.Shuffle(len(table), func(i, j int) { table[i], table[j] = table[j], table[i] })
	slices.SortFunc(table[:count], netip.Prefix.Compare)
	return table[:count]
}
