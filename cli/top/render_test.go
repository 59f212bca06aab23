package top

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestRender(t *testing.T) {
	before := &reading{links: []link{{Name: "lan", RxPackets: 1000, TxPackets: 900}}, nodes: []node{{Node: "a", Packets: 10, Calls: 1}}}
	now := &reading{
		time:  before.time.Add(2 * time.Second),
		links: []link{{Name: "lan", State: "up", RxPackets: 3_001_000, RxBytes: 250e6, TxPackets: 10}},
		nodes: []node{{Node: "a", Packets: 2_000_010, Calls: 20_001, TimedNanos: 500, TimedPackets: 10, Dropped: map[string]uint64{"bad\x1b[2J\nnews": 8}}},
	}
	text := strings.Join(strings.Fields(render(before, now, 0)), " ")
	for _, want := range []string{"lan up 1.5M 1G 5 0 0", "a 1M 100 50.0 5.0%", "4 a bad�[2J news"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in %q", want, text)
		}
	}
	for i := range 100 {
		now.nodes = append(now.nodes, node{Node: fmt.Sprint(i), Packets: 1})
	}
	if text := render(before, now, 24); strings.Count(text, "\n") != 24 || !strings.Contains(text, "news") || !strings.Contains(text, "(86 more)") {
		t.Errorf("on 24 lines:\n%s", text)
	}
}
