package track

import (
	"fmt"
	"io"
	"iter"
	"net/netip"
	"slices"
	"time"

	"weft/cli/command"
	"weft/conntrack"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/filter"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

// entriesPerVisit keeps a worker from its packets for some tens of microseconds.
const entriesPerVisit = 512

// visit runs use on a worker's table, if it has one.
func visit(c *control.Call, worker int, name string, use func(*conntrack.Table)) {
	c.System.Engine.Visit(worker, func(w *dataplane.Worker) {
		if t, ok := dataplane.Kept[*Tracker](w, name); ok {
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
	Table        vector.VRF `json:"table"` // of the source; across a NAT, of the inside
	DstTable     vector.VRF `json:"dst_table" table:"-"`
	NAT          string     `json:"nat"` // what the inside end is outside
	Packets      uint64     `json:"packets"`
	Bytes        uint64     `json:"bytes"`
	ReplyPackets uint64     `json:"reply_packets"`
	ReplyBytes   uint64     `json:"reply_bytes"`
	First        time.Time  `json:"first"         table:"-"`
	Last         time.Time  `json:"last"`
	Expires      uint32     `json:"expires"       table:"-"`
	Worker       int        `json:"worker"        table:"-"`
}

// scan shows every flow to use, on its worker, and removes those for which that returns true.
// Between visits it yields the worker's number.
func scan(c *control.Call, use func(*conntrack.Record) (remove bool)) iter.Seq[int] {
	return func(yield func(int) bool) {
		for worker := range c.System.Engine.Workers() {
			for _, name := range tableNames() {
				for cursor, more := conntrack.ID(0), true; more && c.Context.Err() == nil; {
					more = false
					visit(c, worker, name, func(t *conntrack.Table) {
						cursor = t.Scan(cursor, entriesPerVisit, use)
						more = cursor != 0
					})
					if !yield(worker) {
						return
					}
				}
			}
		}
	}
}

func showFlows(c *control.Call, a *command.Args) (command.Result, error) {
	words, left, err := cutLimit(a.Words())
	if err != nil {
		return command.Result{}, err
	}
	wanted, err := filter.ForFlows(c.Config, words)
	return command.Table(func(yield func(flowRow) bool) {
		records := make([]conntrack.Record, 0, entriesPerVisit)
		for worker := range scan(c, func(r *conntrack.Record) bool {
			if wanted(r) {
				records = append(records, *r)
			}
			return false
		}) {
			for i := range records {
				if left--; left < 0 || !yield(describe(c.Config, &records[i], worker)) {
					return
				}
			}
			records = records[:0]
		}
	}), err
}

func describe(c *control.Config, r *conntrack.Record, worker int) flowRow {
	nat := ""
	if r.Outside != 0 {
		nat = r.Outside.AddrPort().String()
	}
	return flowRow{
		NAT: nat, Table: r.VRFs[0], DstTable: r.VRFs[1],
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
		Worker  int    `json:"worker" metric:"label"`
		Entries int    `json:"entries" metric:"gauge" help:"Flows in the table."`
		Limit   int    `json:"limit" metric:"gauge" help:"Flows that the table can hold."`
		Evicted uint64 `json:"evicted" metric:"counter" help:"Flows that made room for others."`
		Metered int    `json:"metered" metric:"gauge" help:"Flows in the table of the meter, which has the same limit."`
	}
	var rows []row
	for worker := range c.System.Engine.Workers() {
		r := row{Worker: worker}
		visit(c, worker, meterName, func(t *conntrack.Table) { r.Metered, r.Limit = t.Len(), t.Limit() })
		visit(c, worker, trackerName, func(t *conntrack.Table) { r.Entries, r.Limit, r.Evicted = t.Len(), t.Limit(), t.Evicted })
		if r.Limit > 0 {
			rows = append(rows, r)
		}
	}
	return command.Table(slices.Values(rows)), nil
}

func clearFlows(c *control.Call, a *command.Args) (command.Result, error) {
	wanted, err := filter.ForFlows(c.Config, a.Words())
	if err != nil {
		return command.Result{}, err
	}
	var result struct {
		Cleared int `json:"cleared"`
	}
	for range scan(c, func(r *conntrack.Record) bool {
		matches := wanted(r)
		if matches {
			result.Cleared++
		}
		return matches
	}) {
		continue
	}
	return command.Document(result, func(w io.Writer) error {
		_, err := fmt.Fprintln(w, "flows cleared:", result.Cleared)
		return err
	}), nil
}
