package shape

import (
	"slices"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
)

func show(c *control.Call, a *command.Args) (command.Result, error) {
	type row struct {
		Interface   string `json:"interface" metric:"label"`
		Rate        string `json:"rate"`
		Class       string `json:"class" metric:"label"`
		Sent        uint64 `json:"sent" metric:"counter,sent_packets" help:"Packets sent."`
		SentBytes   uint64 `json:"sent_bytes" metric:"counter" help:"Bytes sent."`
		Dropped     uint64 `json:"dropped" metric:"counter,dropped_packets" help:"Packets dropped."`
		Queued      int    `json:"queued" metric:"gauge,queued_packets" help:"Packets that are waiting."`
		LongestWait int64  `json:"longest_wait_us"`
	}
	interfaces := iface.All(c.Config)
	if a.Get("interface") != nil {
		i, err := shaped(c.Config, a)
		if err != nil {
			return command.Result{}, err
		}
		interfaces = []*iface.Interface{i}
	}
	var rows []row
	for _, i := range interfaces {
		d, ok := control.Read[*Settings](c.Config).shapers[i.ID]
		if !ok {
			continue
		}
		first := len(rows)
		for class := range classes {
			rows = append(rows, row{Interface: i.Name, Rate: d.rate.String(), Class: class.String()})
		}
		eachLedger(c, i, func(l *ledger) {
			for class, t := range l.tallies {
				r := &rows[first+class]
				r.Sent, r.SentBytes, r.Dropped, r.Queued = r.Sent+t.sent, r.SentBytes+t.bytes, r.Dropped+t.dropped, r.Queued+t.queued
				r.LongestWait = max(r.LongestWait, t.longestWait/1000)
			}
		})
	}
	return command.Table(slices.Values(rows)), nil
}

func clearCounters(c *control.Call, _ *command.Args) (command.Result, error) {
	for id := range control.Read[*Settings](c.Config).shapers {
		eachLedger(c, (*iface.Running(c.Running).ByID.At(id)).Interface, func(l *ledger) {
			for class, t := range l.tallies {
				l.tallies[class] = tally{queued: t.queued}
			}
		})
	}
	return command.Done(), nil
}

func eachLedger(c *control.Call, i *iface.Interface, use func(*ledger)) {
	name := ledgerName(i)
	c.System.Engine.VisitAll(func(w *dataplane.Worker) {
		if l, ok := dataplane.Kept[*ledger](w, name); ok {
			use(l)
		}
	})
}
