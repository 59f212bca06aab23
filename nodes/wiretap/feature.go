// Package wiretap copies packets out of a running graph: at interfaces, at nodes, or where they are dropped.
package wiretap

import (
	"cmp"
	"math"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/filter"
	"weft/vector"
)

// defaultCount ends a listing that would otherwise fill a terminal.
const defaultCount = 20

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{
		Name: "Capture",
		Commands: []control.Command{{
			Syntax: "capture [interface <interface>] [rx | tx] [node <node:word>] [drops] [reason <reason:word>] " +
				"[count <count:number>] [for <duration>] [snaplen <bytes:number>] [pcapng] [<filter:words>]",
			Help: "List packets as they pass: by default the next 20 at any device. `drops` takes them where they are dropped, by the " +
				"node or for a reason that contains the given text. `pcapng` writes a capture file with no end, and is what `weft capture` uses.",
			Run: run,
		}},
	}
}

func run(c *control.Call, a *command.Args) (result command.Result, err error) {
	options := []string{"interface", "rx", "tx", "node", "drops", "reason", "count", "for", "snaplen", "pcapng"}
	s := &session{call: c, count: math.MaxInt, snaplen: vector.MaxItem - vector.EthernetLen}
	if s.places, err = placesOf(c, a); err != nil {
		return result, err
	} else if s.filter, err = filter.ForPackets(c.Config, a.Rest(), options...); err != nil {
		return result, err
	}
	var badCount, badLength error
	if v := a.Get("duration"); v != nil {
		s.duration = v.Duration()
	}
	if v := a.Get("count"); v != nil {
		s.count, badCount = v.Within(1, math.MaxUint32)
	} else if !a.Has("pcapng") && s.duration == 0 {
		s.count = defaultCount
	}
	if v := a.Get("bytes"); v != nil {
		s.snaplen, badLength = v.Within(vector.EthernetLen, s.snaplen)
	}
	if result = s.listing(); a.Has("pcapng") {
		result = s.file()
	}
	return result, cmp.Or(badCount, badLength)
}
