package track_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/track"
	"weft/test/kit"
	"weft/test/packets"
)

// listener is a router with a subscriber.
type listener struct {
	*kit.Router
	t      *testing.T
	events []track.Event
}

func listen(t *testing.T, config string, s track.Subscriber) *listener {
	t.Helper()
	l := &listener{t: t}
	s.Hear = func(_ int, e *track.Event) { l.events = append(l.events, *e) }
	l.Router = kit.New(t, kit.Routing+"set conntrack limit 1000\n"+config, kit.Options{StateDir: t.TempDir(), Features: []control.Feature{{
		Name: "Listener", Build: func(b *control.Build) error { track.Subscribe(b, s); return nil },
	}}})
	return l
}

// want checks the events since the last call.
func (l *listener) want(want ...string) {
	l.t.Helper()
	var got []string
	for _, e := range l.events {
		c := l.Running().Config
		got = append(got, strings.Join(strings.Fields(fmt.Sprint(e.Kind, " ", e.Src.Port(), " ", iface.Name(c, e.Path.In), " ", e.Packets, " ", e.Verdict, " ", e.Rule, " ", e.Ending)), " "))
	}
	if l.events = nil; !slices.Equal(got, want) {
		l.t.Errorf("the events are\n%q, want\n%q", got, want)
	}
}

const startsAndEnds = track.FlowStart | track.FlowEnd

func TestEveryAttemptHasItsVerdictAndEveryFlowItsEnding(t *testing.T) {
	for _, f := range kit.Families() {
		l := listen(t, "set conntrack limit 2\nfirewall add reject dport 1 name no\nfirewall add permit from lan name out", track.Subscriber{Kinds: startsAndEnds})
		udp := func(port uint16) packets.IP { return withPorts(f.Outbound(), port, 53) }
		l.Send("lan", withPorts(f.Outbound(), 9, 1).UDP(nil), udp(1).UDP(nil), udp(1).UDP(nil), udp(2).UDP(nil))
		l.Send("wan", udp(1).Reversed().UDP(nil), udp(7).Reversed().UDP(nil), udp(7).Reversed().TCP(packets.Segment{Flags: "A"}))
		l.want("flow-start 9 lan [1 0] reject no", "flow-start 1 lan [1 0] permit out", "flow-start 2 lan [1 0] permit out", "flow-start 53 wan [1 0] deny default forward")
		l.Send("lan", udp(3).UDP(nil))
		l.Send("wan", udp(3).Reversed().UDP(nil))
		l.Send("lan", udp(4).UDP(nil))
		l.Run("clear flows sport 3")
		l.want("flow-end 2 lan [1 0] evicted", "flow-start 3 lan [1 0] permit out", "flow-start 4 lan [1 0] no-room out", "flow-end 3 lan [1 1] cleared")
		ends := l.Now().Truncate(time.Second).Add(121 * time.Second)
		if l.Wait(time.Hour); len(l.events) != 1 || l.events[0].Time != ends.UnixNano() {
			t.Errorf("want one end at %d: %+v", ends.UnixNano(), l.events)
		}
		l.want("flow-end 1 lan [2 1] idle")

		l.Send("lan", udp(5).TCP(packets.Segment{Flags: "S", Seq: 1}))
		l.Send("wan", udp(5).Reversed().TCP(packets.Segment{Flags: "RA", Ack: 2}))
		l.Send("lan", udp(5).TCP(packets.Segment{Flags: "S", Seq: 100}))
		l.Run("firewall del out\nfirewall del no\nfirewall default forward permit")
		l.want("flow-start 5 lan [1 0] permit out", "flow-end 5 lan [1 1] reopened", "flow-start 5 lan [1 0] permit out", "flow-end 5 lan [1 0] revoked")
		l.Drops()
	}
}

func TestStatelessRulesReportAttempts(t *testing.T) {
	l, p := listen(t, "firewall default forward permit\nfirewall add deny dport 1 stateless name no", track.Subscriber{Kinds: startsAndEnds}), withPorts(kit.Families()[0].Outbound(), 9, 1)
	l.Send("lan", p.TCP(packets.Segment{Flags: "S"}), p.TCP(packets.Segment{Flags: "A"}))
	l.want("flow-start 9 lan [1 0] deny no")
}

func TestTheMeterChangesNoVerdict(t *testing.T) {
	for _, rules := range []string{"", "firewall add permit to local", "firewall add permit stateless\nfirewall add permit to local"} {
		for _, f := range kit.Families() {
			l, p := listen(t, "set conntrack limit 1\n"+rules, track.Subscriber{Kinds: startsAndEnds | track.Flowless, Meter: true}), withPorts(f.Outbound(), 1, 80)
			sent := l.Send("lan", p.TCP(packets.Segment{Flags: "A", Seq: 5, Ack: 9}), p.TCP(packets.Segment{Flags: "SF"}))
			sent = append(sent, l.Send("wan", p.Reversed().TCP(packets.Segment{Flags: "A", Seq: 1 << 30}))...)
			if sent = append(sent, l.Send("lan", withPorts(p, 2, 53).UDP(nil))...); len(sent) != 4 {
				t.Errorf("%d packets passed, with drops %v", len(sent), l.Drops())
			}
			if shown := sourcePorts(l.Router, ""); shown != "1" {
				t.Errorf("shown are %q", shown)
			}
			if err := l.Finish(); err != nil {
				t.Fatal(err)
			}
			l.Run("clear flows")
			l.want("flow-start 1 lan [1 0] permit", "flowless 2 lan [1 0]", "flow-start 2 lan [1 0] no-room", "flow-end 1 lan [2 1] unfinished")
		}
	}
}

func TestAMeteredFlowOpensNothing(t *testing.T) {
	l, p := listen(t, "firewall add permit from lan dport 53 stateless\nfirewall add permit from lan", track.Subscriber{Kinds: startsAndEnds, Meter: true}), kit.Families()[0].Outbound()
	l.Send("lan", withPorts(p, 1, 53).UDP(nil), withPorts(p, 2, 80).UDP(nil), withPorts(p, 2, 80).UDP(nil))
	if len(l.events) != 2 {
		t.Errorf("want one start of each flow: %+v", l.events)
	}
	l.WantDropped("wan", withPorts(p, 1, 53).Reversed().UDP(nil), "denied")
}

func TestMonitoredFlowsEndOnceEvenWithHistory(t *testing.T) {
	l, p := listen(t, "set interface mode lan monitor\nset conntrack history on", track.Subscriber{Kinds: startsAndEnds}), withPorts(kit.Families()[0].Outbound(), 1, 80)
	l.Send("lan", p.TCP(packets.Segment{Flags: "S", Seq: 1}), p.TCP(packets.Segment{Flags: "S", Seq: 99}))
	l.Run("clear flows")
	l.want("flow-start 1 lan [1 0] observe", "flow-end 1 lan [1 0] reopened", "flow-start 1 lan [1 0] observe", "flow-end 1 lan [1 0] cleared")
}

func TestNATEvents(t *testing.T) {
	l := listen(t, "set interface nat44 in lan out wan\nnat44 add interface address wan\nset nat44 port-block size 64\nset nat44 quota flows 1", track.Subscriber{Kinds: track.NATEvents})
	p := kit.Families()[0].Outbound()
	l.Send("lan", withPorts(p, 1, 53).UDP(nil), withPorts(p, 2, 53).UDP(nil))
	if e := l.events[0]; e.LastPort-e.Outside.Port() != 63 || e.Outside.Address() != l.events[1].Outside.Address() {
		t.Errorf("the block is %+v", e)
	}
	l.want("block-allocated 0 lan [0 0]", "session-created 1 lan [1 0] permit default forward", "over-quota 2 lan [1 0]")
	l.Wait(time.Hour)
	l.Wait(time.Second)
	l.want("session-deleted 1 lan [1 0] idle", "block-released 0 [0 0]")
}

func TestNoEndComesAfterAWatermarkThatIsPastIt(t *testing.T) {
	const flows = 3000
	l := listen(t, "set conntrack limit 5000\nset conntrack timeout udp-unreplied 1\nfirewall add permit", track.Subscriber{Kinds: track.FlowEnd | track.Watermark})
	for n := range flows {
		if l.Send("lan", floodFrom(kit.Families()[n%2], n).UDP(nil)); n%3 == 0 {
			l.Wait(time.Millisecond)
		}
	}
	for range 2200 {
		l.Wait(time.Millisecond)
	}
	ends, mark := 0, int64(0)
	for _, e := range l.events {
		if e.Kind == track.Watermark {
			mark = e.Time
		} else if ends++; e.Time < mark {
			t.Fatalf("an end at %d follows the watermark %d", e.Time, mark)
		}
	}
	if lag := l.Now().Sub(time.Unix(0, mark)); ends != flows || lag > 2*time.Millisecond+flows*time.Second/128000 {
		t.Errorf("%d ends, and the watermark trails by %v", ends, lag)
	}
}

func TestEventsAllocateNothing(t *testing.T) {
	heard := 0
	r := kit.New(t, kit.Routing+"set conntrack limit 1\nfirewall add permit", kit.Options{Features: []control.Feature{{Name: "Listener", Build: func(b *control.Build) error {
		track.Subscribe(b, track.Subscriber{Kinds: ^track.Kind(0), Meter: true, Idle: time.Millisecond, Hear: func(int, *track.Event) { heard++ }})
		return nil
	}}}})
	p := kit.Families()[0].Outbound()
	allocations := func(frames ...[]byte) float64 {
		return testing.AllocsPerRun(20, func() { r.Send("lan", frames...); r.Wait(time.Millisecond) })
	}
	one, two := withPorts(p, 1, 53).UDP(nil), withPorts(p, 2, 53).UDP(nil)
	if same, turning := allocations(one, one), allocations(one, two); turning != same || heard < 80 {
		t.Errorf("%v allocations with starts and ends, %v without; %d events", turning, same, heard)
	}
}
