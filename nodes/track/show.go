package track

import (
	"net/netip"
	"slices"
	"time"

	"weft/cli/command"
	"weft/conntrack"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
)

// entriesPerVisit keeps a worker from its packets for some tens of microseconds.
const entriesPerVisit = 1024

// visit runs use on a worker's table, if it has one.
func visit(c *control.Call, worker int, use func(*conntrack.Table)) {
	c.System.Engine.Visit(worker, func(w *dataplane.Worker) {
		if t, ok := dataplane.Kept[*Tracker](w, trackerName); ok {
			t.Table.Advance(w.Now())
			use(t.Table)
		}
	})
}

type flowRow struct {
	Proto        string     `json:"proto"`
	Src          netip.Addr `json:"src"`
	SrcPort      uint16     `json:"sport"`
	Dst          netip.Addr `json:"dst"`
	DstPort      uint16     `json:"dport"`
	State        string     `json:"state"`
	In           string     `json:"in"`
	Out          string     `json:"out"`
	Packets      uint64     `json:"packets"`
	Bytes        uint64     `json:"bytes"`
	ReplyPackets uint64     `json:"reply_packets"`
	ReplyBytes   uint64     `json:"reply_bytes"`
	First        time.Time  `json:"first"         table:"-"`
	Last         time.Time  `json:"last"`
	Expires      uint32     `json:"expires"       table:"-"`
	Worker       int        `json:"worker"        table:"-"`
}

func showFlows(c *control.Call, _ *command.Args) (command.Result, error) {
	return command.Table(func(yield func(flowRow) bool) {
		records := make([]conntrack.Record, 0, entriesPerVisit)
		for worker := range c.System.Engine.Workers() {
			for cursor, more := conntrack.ID(0), true; more; {
				records, more = records[:0], false
				visit(c, worker, func(t *conntrack.Table) {
					records, cursor = t.Scan(records, cursor, entriesPerVisit)
					more = cursor != 0
				})
				for i := range records {
					if !yield(describe(c.Config, &records[i], worker)) {
						return
					}
				}
			}
		}
	}), nil
}

func describe(c *control.Config, r *conntrack.Record, worker int) flowRow {
	return flowRow{
		Proto: ip.ProtocolName(r.Proto), State: r.State.String(),
		Src: r.Src.Addr(), SrcPort: r.Src.Port(), Dst: r.Dst.Addr(), DstPort: r.Dst.Port(),
		In: iface.Name(c, r.Path.In), Out: iface.Name(c, r.Path.Out),
		Packets: r.Packets[conntrack.Original], Bytes: r.Bytes[conntrack.Original],
		ReplyPackets: r.Packets[conntrack.Reply], ReplyBytes: r.Bytes[conntrack.Reply],
		First: time.Unix(0, r.First).UTC(), Last: time.Unix(0, r.Last).UTC(), Expires: r.Expires, Worker: worker,
	}
}

func showTables(c *control.Call, _ *command.Args) (command.Result, error) {
	type row struct {
		Worker  int `json:"worker"`
		Entries int `json:"entries"`
		Limit   int `json:"limit"`
	}
	var rows []row
	for worker := range c.System.Engine.Workers() {
		visit(c, worker, func(t *conntrack.Table) { rows = append(rows, row{worker, t.Len(), t.Limit()}) })
	}
	return command.Table(slices.Values(rows)), nil
}

func clearFlows(c *control.Call, _ *command.Args) (command.Result, error) {
	for worker := range c.System.Engine.Workers() {
		for cursor, more := conntrack.ID(0), true; more; {
			more = false
			visit(c, worker, func(t *conntrack.Table) {
				cursor = t.Clear(cursor, entriesPerVisit)
				more = cursor != 0
			})
		}
	}
	return command.Done(), nil
}
