package shape_test

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"weft/nodes/police"
	"weft/test/kit"
	"weft/test/packets"
)

const le, af41, ef = 1, 34, 46

type rig struct {
	*kit.Router
	kit.Family
	t       *testing.T
	workers int
}

func everyWay(t *testing.T, config string, test func(rig)) {
	t.Helper()
	for _, f := range kit.Families() {
		for workers := 1; workers <= 2; workers++ {
			t.Run(fmt.Sprint(f.Name, "/", workers), func(t *testing.T) {
				test(rig{kit.New(t, kit.Routing+config, kit.Options{Workers: workers}), f, t, workers})
			})
		}
	}
}

// frames returns so many of 1,000 bytes, numbered in their last byte.
func (r rig) frames(count int, dscp uint8) (frames [][]byte) {
	frame := packets.Marked(r.Outbound().Sized(1000-14), dscp)
	for i := range count {
		frame[len(frame)-1] = byte(i)
		frames = append(frames, bytes.Clone(frame))
	}
	return frames
}

func (r rig) want(what string, got, want int) {
	r.t.Helper()
	if got != want {
		r.t.Errorf("%s: %d, want %d", what, got, want)
	}
}

func markings(sent []kit.Frame) (all []police.Marking) {
	for _, f := range sent {
		all = append(all, police.MarkingOf(f.Bytes))
	}
	return all
}

type row struct {
	Class                 string
	Sent, Dropped, Queued int
	LongestWait           int `json:"longest_wait_us"`
}

func (r rig) rows() []row { return kit.Rows[row](r.Router, "show shaper wan") }

func TestAnOverloadLeavesAtTheRateAndHarmsNoPriority(t *testing.T) {
	for _, rate := range []string{"8mbit burst 2kb", "1kpps burst 2", "8192kbit burst 2048 overhead 24"} {
		everyWay(t, "shaper set wan rate "+rate, func(r rig) {
			bulk, urgent, sent := r.frames(5, 0), r.frames(1, ef), 0
			for ms := range 2000 {
				r.ReceiveOn(ms % r.workers)
				sent += len(r.Send("lan", bulk...))
				if r.ReceiveOn(ms / 4 % r.workers); ms%4 == 0 {
					sent += len(r.Send("lan", urgent...))
				}
				sent += len(r.Wait(time.Millisecond))
			}
			r.want("sent in two seconds", sent, 2+2000)
			high, normal := r.rows()[0], r.rows()[2]
			if high.Sent != 500 || high.Dropped != 0 || high.LongestWait > 1000 {
				r.t.Errorf("priority traffic has fared thus: %+v", high)
			}
			if normal.Sent+normal.Dropped+normal.Queued != 10_000 || normal.Queued < 49 || normal.Queued > 51 {
				r.t.Errorf("the rest has fared thus: %+v", normal)
			}
			r.WantDrops(map[string]uint64{"shaper's normal queue is full": uint64(normal.Dropped)})
			r.want("sent afterwards", len(r.Wait(time.Second)), normal.Queued)
			r.Run("clear shaper counters")
			r.want("cleared", r.rows()[0].Sent, 0)
		})
	}
}

func TestClassesGoInOrderOfPriorityAndKeepTheirOwn(t *testing.T) {
	everyWay(t, "shaper set wan rate 1kpps\nshaper map wan dscp 7 class high", func(r rig) {
		r.want("at once", len(r.Send("lan", r.frames(1, 0)...)), 1)
		r.Send("lan", slices.Concat(r.frames(9, le), r.frames(9, 0), r.frames(9, af41), r.frames(9, 7))...)
		r.Send("wan", packets.HostAt(r.Gateway, "02:00:00:00:00:09").Ask(netip.MustParseAddr(r.Wan)))
		sent := r.Wait(time.Second)
		if got, want := slices.Compact(markings(sent)), []police.Marking{7, police.Neighborly, af41, 0, le}; !slices.Equal(got, want) {
			r.t.Fatalf("they left as %v, want %v", got, want)
		}
		for i, f := range slices.Delete(sent, 9, 10) {
			r.want("number", int(f.Bytes[999]), i%9)
		}
	})
}

func TestQueuedPacketsOutlastChanges(t *testing.T) {
	everyWay(t, "shaper set wan rate 8kbit burst 1kb queue 10s", func(r rig) {
		r.want("at once", len(r.Send("lan", r.frames(9, 0)...)), 1)
		r.Run("shaper set lan rate 1gbit")
		r.want("in 2.5 s", len(r.Wait(2500*time.Millisecond)), 3)
		r.Run("shaper set wan rate 8mbit")
		r.want("at the new rate", len(r.Wait(7*time.Millisecond)), 5)
		r.WantDrops(map[string]uint64{})
		r.Send("lan", r.frames(20, 0)...)
		queued := int(r.Engine.Totals().Held)
		r.Run("shaper del wan\nshaper del lan")
		r.want("sent once the shaper is gone", len(r.Feed()), max(queued, 1))
		r.WantDrops(map[string]uint64{})
		r.want("held", int(r.Engine.Totals().Held), 0)
		r.want("unshaped", len(r.Send("lan", r.frames(20, 0)...)), 20)
		if graph := r.Run("show graph"); strings.Contains(graph, "shaper") {
			r.t.Errorf("a shaper is still in the graph:\n%s", graph)
		}
	})
}

func TestQueuesNeverDrainThePoolNorShutPriorityOut(t *testing.T) {
	const config = "set interface mtu 9000 wan\nshaper set wan rate 10gbit queue 10s\nshaper set lan rate 10gbit queue 10s\n"
	for _, length := range []int{100, 9000} {
		everyWay(t, config, func(r rig) {
			for _, dscp := range []uint8{le, 0, af41} {
				for range 300 {
					r.Send("lan", slices.Repeat([][]byte{packets.Marked(r.Outbound().Sized(length), dscp)}, 200_000/(length+2000))...)
				}
			}
			r.Send("lan", r.frames(20, ef)...)
			r.want("urgent packets queued", r.rows()[0].Queued, 20)
			usage := r.Engine.Pool().Usage()[min(length/2000, 1)]
			if held := int(r.Engine.Totals().Held) - 20; held > usage.Total/4 || held < usage.Total/16 {
				r.t.Errorf("%d of %d buffers are held", held, usage.Total)
			}
		})
	}
}

func TestCommands(t *testing.T) {
	const config = `shaper set lan rate 10kpps
shaper set wan rate 95mbit burst 30kb queue 20ms overhead 24
shaper map wan dscp 7 class low
shaper map wan dscp af41 class high
`
	r := kit.New(t, kit.Routing+config+"shaper map lan dscp EF class low\nshaper map lan dscp 46 class default", kit.Options{})
	saved := r.Run("show config")
	if !strings.Contains(saved, config) || kit.New(t, saved, kit.Options{}).Run("show config") != saved {
		t.Errorf("the configuration is\n%s", saved)
	}
	for script, want := range map[string]string{
		"shaper set wan rate fast":               "not a rate",
		"shaper set wan rate 1mbit queue 11s":    "to 10s",
		"shaper set wan rate 1kpps overhead 4":   "in bytes",
		"shaper set wan rate 1mbit overhead 999": "0 to 256",
		"shaper set dmz rate 1mbit":              "no interface",
		"shaper map wan dscp 64 class high":      "not a DSCP",
		"shaper del lan\nshaper del lan":         "has no shaper",
	} {
		if _, err := r.Try(script); err == nil || !strings.Contains(err.Error(), want) || r.Run("show config") != saved {
			t.Errorf("%q gives %v, want %q and no change", script, err, want)
		}
	}
	if r.Run("delete interface wan"); strings.Contains(r.Run("show config"), "wan") {
		t.Error("a shaper has outlasted its interface")
	}
}

func TestASubInterfaceIsPolicedAndShapedInsideItsTrunk(t *testing.T) {
	const config = `create sub-interfaces wan 7
set interface state wan.7 up
set interface ip address wan.7 192.0.2.1/24
set interface ip address wan.7 2001:db8:7::1/64
ip route add 203.0.113.0/24 via 192.0.2.2 wan.7
ip route add 2001:db8:9::/48 via 2001:db8:7::2 wan.7
policer add name p rate 1kpps burst 5
policer input name p wan.7
shaper set wan.7 rate 1kpps
shaper set wan rate 500pps
`
	everyWay(t, config, func(r rig) {
		sent := slices.Concat(r.Send("lan", slices.Concat(r.frames(30, 0), r.frames(2, ef))...), r.Wait(21*time.Millisecond))
		r.want("past the sub-interface", kit.Rows[row](r.Router, "show shaper wan.7")[2].Sent, 1+21-2)
		if got := markings(sent); len(got) != 1+11 || !slices.Equal(got[:4], []police.Marking{0, ef, ef, 0}) {
			r.t.Errorf("the trunk has sent %v", got)
		}
		r.Wait(time.Second)
		back := r.Outbound().Reversed().UDP(nil)
		r.want("tagged", len(r.Send("wan", slices.Repeat([][]byte{slices.Concat(back[:12], []byte{0x81, 0, 0, 7}, back[12:])}, 20)...)), 5)
		r.want("untagged", len(r.Send("wan", slices.Repeat([][]byte{back}, 20)...)), 20)
	})
}

func TestATunnelIsShapedByItsInnerMarks(t *testing.T) {
	const config = `create gre tunnel src 198.18.0.1 dst 198.18.0.2 name gre0
set interface state gre0 up
ip route add 203.0.113.0/24 via gre0
ip route add 2001:db8:9::/48 via gre0
firewall add permit from lan
shaper set gre0 rate 1kpps
`
	everyWay(t, config, func(r rig) {
		r.want("at once", len(r.Send("lan", slices.Concat(r.frames(30, 0), r.frames(5, ef))...)), 1)
		r.want("in 10 ms", len(r.Wait(10*time.Millisecond)), 10)
		r.want("of those urgent", kit.Rows[row](r.Router, "show shaper gre0")[0].Sent, 5)
	})
}
