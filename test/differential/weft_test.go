package differential

import (
	"bytes"
	"slices"
	"testing"

	"weft/test/kit"
)

type weft struct {
	*kit.Router
	t *testing.T
}

func newWeft(t *testing.T, pickup bool) weft {
	t.Helper()
	config := kit.Routing + "firewall add permit from lan to wan\nset conntrack limit 100\n"
	if pickup {
		config += "set conntrack tcp pickup on\n"
	}
	return weft{kit.New(t, config, kit.Options{}), t}
}

// judge sends a conversation one packet at a time, and then again in full vectors, which must make no difference.
func (w weft) judge(c conversation) (outcomes []outcome) {
	var all, singly []kit.Frame
	w.Run("clear flows")
	for _, p := range c.packets {
		sent := w.Send(p.from.port(), p.frame)
		passed := len(sent) == 1 && sent[0].Interface == p.from.other().port() && forwardedFrom(sent[0].Bytes, p.frame)
		if !passed && len(sent) > 0 {
			w.t.Fatalf("%v made weft send %x", p, sent)
		}
		outcomes = append(outcomes, outcome{passed, w.state()})
		all, singly = append(all, kit.Frame{Interface: p.from.port(), Bytes: p.frame}), append(singly, sent...)
	}
	w.Run("clear flows")
	if together := w.Feed(all...); !slices.EqualFunc(sorted(together), sorted(singly), kit.SameFrame) {
		w.t.Errorf("%s: %d packets pass singly, and a different %d in a vector", c.name, len(singly), len(together))
	}
	return outcomes
}

func sorted(frames []kit.Frame) []kit.Frame {
	slices.SortFunc(frames, func(a, b kit.Frame) int { return bytes.Compare(a.Bytes, b.Bytes) })
	return frames
}

func (w weft) state() state {
	type flow struct {
		Proto string
		State state
	}
	for _, f := range kit.Rows[flow](w.Router, "show flows") {
		if f.Proto == "tcp" {
			return f.State
		}
	}
	return none
}
