// Package ipfix exports flow records (RFC 7011) and NAT events (RFC 8158):
//
//	track -> gatherer (on each worker) -> chunks -> feed -> each collector's queue -> packer -> socket | file
//
// A replay has neither feed nor queues: it writes each chunk at once, and so loses nothing.
package ipfix

import (
	"maps"
	"slices"

	"weft/cli/command"
	"weft/dataplane/control"
)

// Feature returns the feature.
func Feature() control.Feature {
	const common = "[domain <domain:number>] [flows] [nat-sessions] [nat-events]"
	const choice = " It gets the kinds of record that are named, or else all."
	return control.Feature{
		Name:     "IPFIX",
		Settings: &Settings{collectors: map[string]definition{}, timers: usualTimers()},
		Build:    build,
		Finish:   finish,
		Exports:  []control.Export{{Name: "ipfix", Command: "show ipfix"}},
		Names: map[string]func(*control.Call) []string{
			"collector": func(c *control.Call) []string { return control.Read[*Settings](c.Config).names() },
		},
		Commands: []control.Command{{
			Syntax: "ipfix add <name> (udp | tcp) <address> [port <port:number>] [src <src:address>] [path-mtu <path-mtu:number>] [rate <messages-per-second:number>] " + common,
			Help:   "Export to a collector, through the host's network stack. The defaults are port 4739, an MTU of 1280 and 10,000 messages a second." + choice,
			Change: add,
		}, {
			Syntax: "ipfix add <name> file <file> " + common,
			Help:   "Export to the end of a file." + choice,
			Change: add,
		}, {
			Syntax: "ipfix del <collector:name>",
			Help:   "Give a collector its last records, and stop exporting to it.",
			Change: remove,
		}, {
			Syntax: "set ipfix (active-timeout | idle-timeout | template-interval) <duration>",
			Help:   "Set when a busy flow gets a record (60s), when a quiet one does (15s), and how often templates are sent over UDP (20s).",
			Change: setTimer,
		}, {
			Syntax: "show ipfix",
			Help:   "List the collectors, with the records that have been sent, are queued and have been lost.",
			Run:    show,
			Aloof:  true,
		}},
	}
}

type collectorRow struct {
	Name        string `json:"name" metric:"label"`
	Destination string `json:"destination"`
	State       string `json:"state"`
	Messages    uint64 `json:"messages" metric:"counter" help:"Messages sent, those of templates too."`
	Records     uint64 `json:"records" metric:"counter" help:"Flow records and NAT events sent."`
	Queued      int64  `json:"queued" metric:"gauge" help:"Records that wait to be sent."`
	Lost        uint64 `json:"lost" metric:"counter" help:"Records dropped because a queue was full."`
	Errors      uint64 `json:"errors" metric:"counter" help:"Failures to connect or to send."`
	Problem     string `json:"problem"`
}

func show(c *control.Call, _ *command.Args) (command.Result, error) {
	var rows []collectorRow
	if x := control.Shared[export](c.Running); x != nil {
		for _, name := range slices.Sorted(maps.Keys(x.collectors)) {
			k := x.collectors[name]
			row := collectorRow{name, k.destination(), "ok", k.messages.Load(), k.records.Load(), k.queued.Load(), k.lost.Load(), k.errors.Load(), ""}
			if problem := k.problem.Load(); k.open == nil {
				row.State = "off"
			} else if problem != nil {
				row.State, row.Problem = "failing", (*problem).Error()
			}
			rows = append(rows, row)
		}
	}
	return command.Table(slices.Values(rows)), nil
}
