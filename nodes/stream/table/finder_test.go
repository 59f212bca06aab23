package table_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"weft/nodes/stream/table"
	"weft/test/kit"
	"weft/vector"
)

// finding returns a function that looks up a vector of other addresses each time, among 65,536 customers.
func finding(tb testing.TB) func() {
	tb.Helper()
	var text strings.Builder
	text.WriteString("prefix,customer name\n")
	for i := range 1 << 16 {
		fmt.Fprintf(&text, "100.%d.%d.%d/28,c%d\n", 64+i>>12, i>>4&255, i&15<<4, i)
	}
	line, _ := declare(tb, text.String())
	finder := table.Running(kit.New(tb, line, kit.Options{}).Running(), "c").NewFinder()
	highs, low, columns, rows := make([]table.Words, 512), new(table.Words), []*table.Words{{}}, []vector.Row(nil)
	for i := range vector.Size {
		rows = append(rows, vector.Row(i))
		for n := range highs {
			highs[n][i] = (100<<24 | 64<<16 | rand.Uint64N(1<<20)) << 32
		}
	}
	n := 0
	return func() {
		n++
		finder.Find(vector.Size, [2]*table.Words{&highs[n%len(highs)], low}, [2][]vector.Row{rows}, columns)
	}
}

func TestFindingDoesNotAllocate(t *testing.T) {
	if n := testing.AllocsPerRun(100, finding(t)); n > 0 {
		t.Errorf("a vector takes %v allocations", n)
	}
}

func BenchmarkFind(b *testing.B) {
	for find := finding(b); b.Loop(); {
		find()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/vector.Size, "ns/address")
}
