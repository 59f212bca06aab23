package prefix

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"github.com/gaissmai/bart"

	"weft/vector"
)

// BenchmarkLookup looks up the same addresses in the same routes here and in bart. As on the
// Internet, most routes are /24 or /48 and the rest a little shorter.
func BenchmarkLookup(b *testing.B) {
	for _, c := range []struct{ bits, routes, usual int }{{32, 1000, 24}, {32, 1_000_000, 24}, {128, 200_000, 48}} {
		random := rand.New(rand.NewPCG(1, 2))
		var prefixes []netip.Prefix
		var addrs []netip.Addr
		for range c.routes {
			bytes := make([]byte, c.bits/8)
			for i := range bytes {
				bytes[i] = byte(random.Uint32())
			}
			if c.bits == 128 {
				bytes[0], bytes[1] = 0x20, bytes[1]%16
			}
			addrs = append(addrs, address(bytes))
			prefixes = append(prefixes, netip.PrefixFrom(address(bytes), c.usual-max(random.IntN(20)-11, 0)).Masked())
		}
		addrs = addrs[:len(addrs)/vector.Size*vector.Size]
		slices.SortFunc(prefixes, inPaintingOrder)
		e, peer := New(), new(bart.Table[uint32])
		for i, p := range prefixes {
			e.Paint(p, uint32(1+i%64))
			peer.Insert(p, uint32(1+i%64))
		}
		table := e.Table()

		var keys []byte
		for _, addr := range addrs {
			keys = append(keys, addr.AsSlice()...)
		}
		_, at, rows := layOut(addrs[:vector.Size], func(i int) vector.Row { return vector.Row(i) })
		var batch Batch
		var values [vector.Size]uint32
		measure := func(name string, lookUp func(first int)) {
			b.Run(fmt.Sprintf("bits=%d/routes=%d/%s", c.bits, c.routes, name), func(b *testing.B) {
				for first := 0; b.Loop(); first = (first + vector.Size) % len(addrs) {
					lookUp(first)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*vector.Size), "ns/address")
				if slices.Contains(values[:], 0) {
					b.Error("an address found no route")
				}
				clear(values[:])
			})
		}
		measure("weft", func(first int) { table.Lookup(&batch, keys[first*c.bits/8:], at, rows, &values) })
		measure("bart", func(first int) {
			for r, addr := range addrs[first:][:vector.Size] {
				values[r], _ = peer.Lookup(addr)
			}
		})
	}
}
