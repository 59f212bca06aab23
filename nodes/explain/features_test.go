package explain_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/gopacket"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/explain"
	"weft/nodes/iface"
	"weft/test/kit"
	"weft/test/packets"
)

const everything = kit.Routing + `create interface af_xdp host-if eth3 name port1
create interface af_xdp host-if eth4 name port2
create interface af_xdp host-if eth5 name mirror
set interface mode mirror monitor
create loopback interface name br
set interface l2 bridge port1 1
set interface l2 bridge port2 1
set interface l2 bridge br 1 bvi
set interface ip address br 10.3.0.1/24
l2fib add 02:00:00:00:03:05 1 port2
set ip neighbor br 10.3.0.5 02:00:00:00:03:05
create sub-interfaces lan 100
set interface ip address lan.100 10.1.0.1/24
create gre tunnel src 198.18.0.1 dst 198.18.0.2 name branch
ip route add 172.16.0.0/16 via branch
set interface state port1 up
set interface state port2 up
set interface state mirror up
set interface state br up
set interface state lan.100 up
set interface state branch up
policer add name slow rate 10mbit
policer input name slow lan
shaper set wan rate 100mbit
stream add hosts from packets by src window tumbling 10s count
stream add opened from flows by src window tumbling 10s count
graph add counter count
graph insert counter before ip4-stream
`

func TestExplainTakesTheRealPathThroughEveryFeature(t *testing.T) {
	r := kit.New(t, everything, kit.Options{})
	for _, c := range []struct{ in, src, dst, verdict, out, device string }{
		{"lan", "10.0.0.5:7", "203.0.113.9:53", "forward", "wan", ""},
		{"lan", "10.0.0.5:7", "172.16.0.9:53", "forward", "branch", "wan"},
		{"lan", "10.0.0.5:7", "10.3.0.5:53", "forward", "br", "port2"},
		{"wan", "203.0.113.9:7", "10.1.0.5:53", "forward", "lan.100", "lan"},
		{"mirror", "10.0.0.5:7", "203.0.113.9:53", "monitor", "", ""},
	} {
		said := ask(t, r, "explain from "+c.in+" udp "+c.src+" "+c.dst)
		r.Run("trace add 1")
		r.Send(c.in, packets.Between(c.src, c.dst).UDP(nil))
		var path []string
		for _, s := range kit.Rows[struct{ Steps []step }](r, "show trace")[0].Steps[1:] {
			path = append(path, s.Node)
		}
		if said.Verdict != c.verdict || said.Out != c.out || said.Device != c.device || !slices.Equal(said.Path, path) {
			t.Errorf("%v: got %+v, and the packet took %v", c, said, path)
		}
	}
	if _, err := r.Try("explain from port1 udp 10.3.0.6 10.3.0.5"); err == nil || !strings.Contains(err.Error(), "give dst-mac") {
		t.Errorf("a frame for no station: got %v", err)
	}
	if a := ask(t, r, "explain from port1 udp 10.3.0.6 10.3.0.5 dst-mac 02:00:00:00:03:05"); a.Out != "port2" {
		t.Errorf("got %+v", a)
	}
}

func TestExplainFollowsABroadcastToLinux(t *testing.T) {
	r := kit.New(t, kit.Routing+"lcp create lan host-if lan0", kit.Options{})
	if a := ask(t, r, "explain from lan udp 0.0.0.0:68 255.255.255.255:67"); a.Verdict != "local" || !slices.Contains(a.Path, "lcp-output") {
		t.Errorf("got %+v", a)
	}
}

func TestSurveySeesIntoTunnelsAndBridges(t *testing.T) {
	var surveys []*explain.Survey
	for _, more := range []string{"", "firewall add deny dport 8 proto udp\nfirewall add permit\nl2fib del 02:00:00:00:03:05 1\nl2fib add 02:00:00:00:03:05 1 port1"} {
		r := kit.New(t, everything+more, kit.Options{})
		survey, err := explain.NewSurvey(r.System)
		if err != nil {
			t.Fatal(err)
		}
		for _, dst := range []string{"10.0.0.5:8", "10.0.0.5:9"} {
			inner := packets.Between("172.16.0.9:7", dst).UDP(nil)[14:][:28]
			r.Send("wan", packets.Between("198.18.0.2", "198.18.0.1").Frame(47, gopacket.Payload(append([]byte{0, 0, 8, 0}, inner...))))
		}
		r.Send("lan", packets.Between("10.0.0.5:7", "10.3.0.5:53").UDP(nil))
		surveys = append(surveys, survey)
	}
	changes := surveys[0].Changes(surveys[1])
	if len(changes) != 2 || changes[0].In != "branch" || changes[0].DstPort != 8 || changes[0].Before != "1 forward via lan" ||
		changes[1].Before != "1 forward via br on port2" {
		t.Errorf("got %+v", changes)
	}
}

func TestRehearsalsTakeTurns(t *testing.T) {
	r := kit.New(t, gateway, kit.Options{Features: []control.Feature{{Name: "stage", Commands: []control.Command{{
		Syntax: "occupy",
		Run: func(c *control.Call, _ *command.Args) (command.Result, error) {
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			second := &control.Call{Running: c.Running, System: c.System, Context: ctx}
			standIn := iface.StandIn(nil).Build
			empty, _ := c.System.Revision(0)
			return command.Done(), c.Rehearse(empty.Config, standIn, func(*control.System) error {
				return second.Rehearse(empty.Config, standIn, func(*control.System) error { return nil })
			})
		},
	}}}}})
	if _, err := r.Try("occupy"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the second did not wait: %v", err)
	}
	ask(t, r, "explain from lan udp 10.0.0.7 203.0.113.9:53")
}

func TestExplainKeepsNoDescriptorGoroutineOrMemory(t *testing.T) {
	r := kit.New(t, everything+"set interface nat44 in lan out wan\nnat44 add interface address wan\nfirewall add permit log", kit.Options{Workers: 2})
	held := func(times int) (descriptors, goroutines, mappings int) {
		for range times {
			ask(t, r, "explain from lan udp 10.0.0.7 203.0.113.9:53")
		}
		open, _ := os.ReadDir("/proc/self/fd")
		maps, _ := os.ReadFile("/proc/self/maps")
		for line := range strings.Lines(string(maps)) {
			var from, to int
			if _, err := fmt.Sscanf(line, "%x-%x", &from, &to); err == nil {
				mappings += (to - from) >> 20
			}
		}
		return len(open), runtime.NumGoroutine(), mappings
	}
	d, g, m := held(2)
	const times, slackMiB = 12, 512 // the runtime reserves address space in large steps
	if d2, g2, m2 := held(times); d2 > d || g2 >= g+times || m2 > m+slackMiB {
		t.Errorf("descriptors went from %d to %d, goroutines from %d to %d, and mapped MiB from %d to %d", d, d2, g, g2, m, m2)
	}
}
