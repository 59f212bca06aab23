package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"weft/test/lab"
)

func TestKafkaConfigFeedRebuildsEachRevision(t *testing.T) {
	t.Parallel()
	b, state := newBroker(t), openDir(t)
	d := start(t, offline("", "")+b.config("")+"set kafka config topic changes\n"+outbound+
		"\ncreate memif socket id 0 filename "+state+"/memif\ncreate interface memif slave secret hunter2\n", "--state-dir", state)
	shown := func() string { return strings.Replace(d.ctl("show config").succeeds(), "hunter2", "<hidden>", 1) }
	want := []string{shown()}
	var routes []string
	for i := range 2000 {
		routes = append(routes, fmt.Sprintf("ip route add 11.%d.%d.0/24 via drop", i/250, i%250))
	}
	for _, change := range []string{
		"firewall add deny proto gre before outbound", strings.Join(routes, "\n"), "ip route del 11.3.7.0/24", "config rollback 1",
	} {
		d.script(change).succeeds()
		want = append(want, shown())
	}
	d.script("firewall add deny proto gre", "nonsense").fails()
	d = launch{}.takeOver(d, "", "--state-dir", state)
	want = append(want, shown())
	d.awaitKafka("changes", func(r kafkaRow) bool { return allDelivered(r) && r.Delivered > 0 })

	var got, lines, about []string
	for count := len(want); len(got) < len(want); count++ { // how many parts there are is not known
		got, lines, about = nil, nil, nil
		for _, record := range b.consume("changes", count) {
			r := decode[struct {
				Revision, Part, Parts int
				Whole                 bool
				What                  string
				Edits                 []struct {
					Op, Text string
					Line     int
				}
			}](t, string(record.Value))
			if r.Whole && r.Part == 1 {
				lines = nil
			}
			for _, e := range r.Edits {
				if e.Op == "add" {
					lines = slices.Insert(lines, e.Line-1, e.Text)
				} else {
					lines = slices.Delete(lines, e.Line-1, e.Line)
				}
			}
			if r.Part == r.Parts {
				got, about = append(got, strings.Join(lines, "\n")+"\n"), append(about, fmt.Sprint(string(record.Key), " ", r.Revision, r.Whole, r.Parts > 1, " ", r.What))
			}
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the feed gives other configurations: %q", about)
	}
	wantText(t, strings.Join(about, "\n"), "edge/config 1 true false", "4 false false ip route del 11.3.7.0/24", "5 false true config rollback 1")
}

func TestKafkaFeedsOfFlowsAndBlocks(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	d := start(t, offline("in "+datagrams(t, 3), "")+b.config("")+`set interface nat44 in lan out wan
nat44 add address 198.19.0.1
set nat44 port-block size 512
stream add opened from flows to kafka rows
stream add closed from flow-ends to kafka rows
stream add blocks from nat where event = block-allocated,block-released to kafka rows
`, "--state-dir", openDir(t))
	d.awaitLink("lan", "up", "read to the end")
	b.consume("rows", 2)
	d.ctl("clear flows").succeeds()
	var got strings.Builder
	for _, r := range b.consume("rows", 3) {
		row := decode[struct {
			Src, Event, Outside string
			Packets             int
		}](t, string(r.Value))
		fmt.Fprintln(&got, string(r.Key), row)
	}
	wantText(t, got.String(), "edge/opened {"+lab.Client4, "edge/closed {"+lab.Client4+"   3}", "edge/blocks {"+lab.Client4+" block-allocated 198.19.0.1")
}
