package top

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"weft/cli/command"
)

// table is shown heaviest row first.
type table struct {
	header string
	rows   []row
}

type row struct {
	weight float64
	cells  []string
}

func (t *table) add(weight float64, cells ...string) { t.rows = append(t.rows, row{weight, cells}) }

// render shows the rates between two readings in so many lines, or in as many as it takes for 0.
func render(before, now *reading, lines int) string {
	seconds := max(now.time.Sub(before.time).Seconds(), 1e-9)
	rate := func(before, now uint64) float64 { return growth(before, now) / seconds }
	var out strings.Builder
	a, b := before.totals[0], now.totals[0]
	fmt.Fprintf(&out, "weft %s   packets/s: %s received, %s sent, %s dropped\n", now.time.Format(time.TimeOnly),
		short(rate(a.Received, b.Received)), short(rate(a.Sent, b.Sent)), short(rate(a.Dropped, b.Dropped)))

	links := &table{header: "INTERFACE\tSTATE\tRX PKT/S\tRX BIT/S\tTX PKT/S\tTX BIT/S\tMISSED/S"}
	oldLinks := byName(before.links, func(l link) string { return l.Name })
	for _, l := range now.links {
		old := oldLinks[l.Name]
		rx, tx := rate(old.RxPackets, l.RxPackets), rate(old.TxPackets, l.TxPackets)
		links.add(min(rx+tx, 1), l.Name, l.State, short(rx), short(8*rate(old.RxBytes, l.RxBytes)), // busy ones first, but not jumping about
			short(tx), short(8*rate(old.TxBytes, l.TxBytes)), short(rate(old.RxMissed, l.RxMissed)))
	}
	nodes, drops := &table{header: "NODE\tPKT/S\tPKT/CALL\tNS/PKT\tCORE"}, &table{header: "DROPS/S\tNODE\tREASON"}
	oldNodes := byName(before.nodes, func(n node) string { return n.Node })
	for _, n := range now.nodes {
		old := oldNodes[n.Node]
		if packets := growth(old.Packets, n.Packets); packets > 0 {
			cost := float64(n.TimedNanos) / float64(max(n.TimedPackets, 1))
			if timed := growth(old.TimedPackets, n.TimedPackets); timed > 0 {
				cost = growth(old.TimedNanos, n.TimedNanos) / timed
			}
			share := cost * packets / seconds / 1e9
			nodes.add(share, n.Node, short(packets/seconds), short(packets/max(growth(old.Calls, n.Calls), 1)), fmt.Sprintf("%.1f", cost), fmt.Sprintf("%.1f%%", 100*share))
		}
		for reason, count := range n.Dropped {
			if r := rate(old.Dropped[reason], count); r > 0 {
				drops.add(r, short(r), n.Node, reason)
			}
		}
	}
	write(&out, []*table{links, nodes, drops}, lines)
	return out.String()
}

func write(out *strings.Builder, tables []*table, lines int) {
	shown, total := make([]int, len(tables)), 1
	for i, t := range tables {
		shown[i], total = len(t.rows), total+2+len(t.rows)
	}
	for ; lines > 0 && total > lines && slices.Max(shown) > 0; total-- {
		shown[slices.Index(shown, slices.Max(shown))]--
	}
	for i, t := range tables {
		slices.SortStableFunc(t.rows, func(a, b row) int { return cmp.Compare(b.weight, a.weight) })
		aligned := tabwriter.NewWriter(out, 10, 0, 2, ' ', 0)
		if hidden := len(t.rows) - shown[i]; hidden > 0 {
			t.header += fmt.Sprintf("  (%d more)", hidden)
		}
		fmt.Fprintf(aligned, "\n%s\n", t.header)
		for _, r := range t.rows[:shown[i]] {
			for i, cell := range r.cells {
				r.cells[i] = command.Printable(strings.ReplaceAll(cell, "\n", " "))
			}
			fmt.Fprintln(aligned, strings.Join(r.cells, "\t"))
		}
		_ = aligned.Flush() // a builder does not fail
	}
}

// short gives three digits and a prefix.
func short(n float64) string {
	prefix := 0
	for ; n >= 999.5 && prefix < 4; prefix++ {
		n /= 1000
	}
	return fmt.Sprintf("%.3g%s", n, [...]string{"", "k", "M", "G", "T"}[prefix])
}
