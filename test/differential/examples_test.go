package differential

import (
	"os"
	"slices"
	"strings"
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

// example is a conversation that shows a difference in the outcomes of its last packet.
type example struct {
	difference  string
	pickup      bool
	packets     []packet
	weft, linux outcome
}

func examples(e ends) []example {
	from := func(s side) func(string, uint32, uint32, int) packet {
		return func(flags string, seq, ack uint32, data int) packet {
			return e.segment(s, packets.Segment{Flags: flags, Seq: seq, Ack: ack, Window: 1000, Data: data})
		}
	}
	c, s := from(client), from(server)
	after := func(start []packet, more ...packet) []packet { return slices.Concat(start, more) }
	pass, drop := func(s state) outcome { return outcome{true, s} }, func(s state) outcome { return outcome{false, s} }
	const far = 900_000
	var (
		syn      = []packet{c("S", 100, 0, 0)}
		answered = after(syn, s("SA", 500, 101, 0))
		open     = after(answered, c("A", 101, 501, 0))
		fin      = c("FA", 101, 501, 0)
		closing  = after(open, fin, s("FA", 501, 102, 0))
		picked   = []packet{c("A", 101, 501, 0), s("A", 501, 101, 0), c("A", 101, 501, 0)}
		echo     = e.message(client, query, 8, 128, 0, 1)
	)
	return []example{
		{"Checksums", false, after(open, c("A", 101, 501, 9).corrupted()), pass(established), drop(established)},
		{"Obsolete queries", false, []packet{e.message(client, oldQuery, 17, 139, 0, 1)}, drop(none), pass(none)},
		{"Echo codes", false, []packet{echo, e.message(server, codedAnswer, 0, 129, 1, 1)}, pass(none), drop(none)},
		{"Another SYN", false, after([]packet{c("S", far, 0, 0)}, open...), pass(established), drop(synSent)},
		{"False answers", false, after(syn, s("SA", far, 999, 0), open[1], open[2]), pass(established), drop(synSent)},
		{"Unfinished handshakes", false, after(answered, c("A", 101, 400, 0)), pass(synReceived), pass(established)},
		{"Old connections", false, after(syn, s("A", 7, far, 0), c("R", far, 0, 0)), pass(synSent), pass(closed)},
		{"Forgotten SYN", false, after(open, c("S", far, 0, 0), s("FA", far, 101, 0), s("SA", 7, far+1, 0)), pass(synReceived), pass(established)},
		{"Overshooting twice", false, after(open, c("A", 1201, 501, 100), c("A", 1102, 501, 99), s("A", 501, 1301, 0)), pass(established), drop(established)},
		{"Unchecked resets", false, after(syn, s("RA", 0, 102, 0)), drop(synSent), pass(none)},
		{"Unchecked ACK", false, after(closing, c("S", far, 0, 0), s("A", far, far, 0)), drop(lastAck), pass(lastAck)},
		{"Resets after data", false, after(open, c("A", 101, 501, 50), s("A", 501, 101, 0), c("R", 151, 0, 0)), pass(closed), pass(established)},
		{"Resets after one FIN", false, after(open, fin, s("R", far, 0, 0)), drop(finWait), pass(closed)},
		{"Resets after pickup", true, after(picked, s("R", 400, 0, 0)), pass(closed), drop(established)},
		{"Unanswered flows", true, after(syn, s("RA", 0, 101, 0), c("A", 101, 501, 0)), drop(refused), pass(established)},
		{"SYN after a reset", false, after(open, s("R", 501, 0, 0), c("S", far, 0, 0)), pass(synSent), pass(closed)},
		{"Counting FINs", false, after(open, fin, fin, s("A", 501, 102, 0), s("S", far, 0, 0)), drop(halfClosed), drop(none)},
		{"Denied SYN", false, after(closing, c("A", 102, 502, 0), s("S", far, 0, 0)), drop(timeWait), drop(none)},
		{"Handshake after pickup", true, after(after(picked, open...), s("A", far, 101, 0)), drop(established), pass(established)},
	}
}

func TestEachDifferenceShowsInItsExample(t *testing.T) {
	pairs := map[bool]pair{false: newPair(t, false), true: newPair(t, true)}
	for _, family := range kit.Families() {
		for number := range examples(endsOf(family, 1)) {
			e := endsOf(family, 1+number)
			x := examples(e)[number]
			steps := pairs[x.pickup].run(conversation{x.difference, e, x.packets})
			_, found, err := compare(steps)
			last := steps[len(steps)-1]
			if x.difference == "False answers" && last.linux == x.weft { // only some kernels differ
				x.linux = x.weft
			}
			if err != nil || found == nil || found.name != x.difference || last.weft != x.weft || last.linux != x.linux {
				t.Errorf("%s, %s: want it to end with weft's %v and Linux's %v, but found %v in\n%s",
					x.difference, family.Name, x.weft, x.linux, found, transcript(steps))
			}
		}
	}
}

func TestEachDifferenceHasAnExampleAndIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/tracking.md")
	if err != nil {
		t.Fatal(err)
	}
	all := examples(endsOf(kit.Families()[0], 1))
	for _, d := range differences() {
		if !slices.ContainsFunc(all, func(x example) bool { return x.difference == d.name }) {
			t.Errorf("%q has no example", d.name)
		}
		if !strings.Contains(string(page), "\n| "+d.name+" | ") {
			t.Errorf("%q is not in the table of differences", d.name)
		}
	}
}
