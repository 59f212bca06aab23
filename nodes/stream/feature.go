// Package stream answers questions about traffic as it passes. A stream filters and groups the events
// of a source, or the rows of an operator, and gives rows to its sinks and to other streams.
//
// Workers only sum events into trays (package tap). One goroutine empties those into windows (package
// window), moves the watermarks, and runs all stages and sinks. See [Extensions] and [Operator].
package stream

import (
	"weft/dataplane/control"
)

// Feature returns the feature.
func Feature() control.Feature {
	names := func(c *control.Call) (names []string) {
		for _, d := range control.Read[*settings](c.Config).streams {
			names = append(names, d.Name)
		}
		return names
	}
	return control.Feature{
		Name:     "Streams",
		Settings: &settings{},
		Build:    build,
		Finish:   finish,
		Lasting:  []control.Lasting{lasting()},
		Exports:  []control.Export{{Name: "stream", Command: "show streams"}},
		Names: map[string]func(*control.Call) []string{"stream": names, "source": func(c *control.Call) (all []string) {
			for _, source := range extensions(c.Config).Sources {
				all = append(all, source.Name)
			}
			return append(all, names(c)...)
		}},
		Commands: []control.Command{{
			Syntax: "stream add <name> from <source:name> [<words>]",
			Help: "Make rows of packets, flows, flow-ends, drops, nat or another stream. The clauses are join, where, by, window, until, " +
				"time, lateness, revise, count, sum, min, max, distinct, having, top and limit, and last any sinks, each after to.",
			Change: add,
		}, {
			Syntax: "stream del <stream:name>",
			Help:   "Delete a stream. Its open windows close early, with rows that say they are incomplete.",
			Change: remove,
		}, {
			Syntax: "show streams",
			Help:   "List the streams, with what each has taken, made and lost.",
			Run:    showStreams,
		}, {
			Syntax: "show stream [<stream:name> [open] [last <number>]]",
			Help:   "Show a stream's latest rows, or with open what its next ones hold so far. With no name, list the streams.",
			Run:    showStream,
		}},
	}
}
