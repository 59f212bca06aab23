package bridge_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"weft/dataplane/state"
	"weft/nodes/iface"
	"weft/test/kit"
	"weft/vector"
)

func TestLearnsAcrossWorkers(t *testing.T) {
	r := kit.New(t, ports(3), kit.Options{Workers: 3, Wired: true})
	r.ReceiveOn(1)
	wantPorts(t, r, "p0", frame(mac(1), mac(2)), "p1 p2")
	r.ReceiveOn(2)
	wantPorts(t, r, "p1", frame(mac(2), mac(1)), "p0")
	wantPorts(t, r, "p2", frame(mac(1), mac(2)), "p1") // it has moved
	r.ReceiveOn(0)
	wantPorts(t, r, "p1", frame(mac(2), mac(1)), "p2")
	r.WantDropped("p1", frame(mac(3), mac(2)), "station is on the same port")
}

func TestAgeing(t *testing.T) {
	r := kit.New(t, ports(3)+"set bridge-domain 1 mac-age 1", kit.Options{})
	r.Send("p0", frame(mac(1), everyone))
	for range 4 { // only one of them keeps talking
		wantPorts(t, r, "p1", frame(mac(2), mac(1)), "p0")
		r.Wait(20 * time.Second)
	}
	wantPorts(t, r, "p2", frame(mac(3), mac(1)), "p0 p1")
	if rows := kit.Rows[stationRow](r, "show l2fib interface p1"); len(rows) != 1 || rows[0] != (stationRow{1, 20, mac(2).String(), "p1", "learned"}) || learned(r) != 2 {
		t.Errorf("%d are learned, on p1 %+v", learned(r), rows)
	}
	r.Run("set bridge-domain 1 mac-age 0")
	r.Wait(500 * time.Hour)
	wantPorts(t, r, "p0", frame(mac(1), mac(2)), "p1")
}

func TestAFloodOfSourcesHarmsNoKnownStationNorOtherDomain(t *testing.T) {
	r := kit.New(t, ports(5)+"set bridge-domain 1 learn-limit 5000\nset interface l2 bridge p3 2\nset interface l2 bridge p4 2", kit.Options{Workers: 2})
	r.Send("p0", frame(mac(1), everyone))
	var flood [][]byte
	for n := range 20_000 {
		flood = append(flood, frame(mac(100+n), mac(1)))
	}
	if r.ReceiveOn(1); len(r.Send("p1", flood...)) != len(flood) || learned(r) != 5000 {
		t.Errorf("%d are learned; drops: %v", learned(r), r.Drops())
	}
	wantPorts(t, r, "p2", frame(mac(1), mac(100)), "p1") // a known one can even move
	wantPorts(t, r, "p1", frame(mac(100), mac(1)), "p2")
	wantPorts(t, r, "p3", frame(mac(7), mac(1)), "p4")
	r.WantDropped("p3", frame(mac(8), mac(7)), "station is on the same port")
}

func TestStaticEntries(t *testing.T) {
	r := kit.New(t, ports(3), kit.Options{})
	r.Send("p0", frame(mac(1), everyone), frame(mac(9), everyone))
	r.Run(fmt.Sprintf("l2fib add %v 1 p2 static\nl2fib add %v 1 filter", mac(1), mac(9)))
	for range 2 {
		wantPorts(t, r, "p1", frame(mac(2), mac(1)), "p2")
		wantPorts(t, r, "p2", frame(mac(1), mac(2)), "p1")
		r.WantDropped("p0", frame(mac(1), mac(2)), "source MAC is fixed to another port")
		r.WantDropped("p0", frame(mac(9), mac(2)), "MAC is filtered")
		r.WantDropped("p1", frame(mac(2), mac(9)), "MAC is filtered")
		if rows := kit.Rows[stationRow](r, "show l2fib"); len(rows) != 3 || learned(r) != 1 {
			t.Errorf("%d are learned of %+v", learned(r), rows)
		}
		r.Wait(time.Hour)
	}
	wantPorts(t, r, "p1", frame(mac(2), mac(1)), "p2")
	r.Run(fmt.Sprint("l2fib del ", mac(1), " 1"))
	wantPorts(t, r, "p1", frame(mac(2), mac(1)), "p0 p2")
}

func TestOddFrames(t *testing.T) {
	r := kit.New(t, ports(3)+"set interface mtu 100 p2", kit.Options{})
	for last, want := range map[byte]string{0: "p1 p2", 1: "", 2: "", 0x0e: "", 0x0f: "", 0x10: "p1 p2"} {
		wantPorts(t, r, "p0", frame(mac(1), vector.MAC{1, 0x80, 0xc2, 0, 0, last}), want)
	}
	r.WantDrops(map[string]uint64{"link-local group address": 4})
	r.WantDropped("p0", frame(everyone, mac(1)), "impossible source MAC")
	r.WantDropped("p0", frame(vector.MAC{}, mac(1)), "impossible source MAC")
	wantPorts(t, r, "p2", frame(mac(2), mac(1)), "p0")
	r.WantDropped("p2", frame(mac(2), mac(1))[:13], "frame too short")
	wantPorts(t, r, "p0", frame(mac(1), mac(2), make([]byte, 104)...), "p2")
	r.WantDropped("p0", frame(mac(1), mac(2), make([]byte, 105)...), "frame too long for the port")
	wantPorts(t, r, "p0", frame(mac(1), everyone, make([]byte, 105)...), "p1")
}

func TestOptions(t *testing.T) {
	r := kit.New(t, ports(3)+"set bridge-domain 1 learn 0 flood 0", kit.Options{})
	r.WantDropped("p0", frame(mac(1), everyone), "flooding is off")
	wantPorts(t, r, "p1", frame(mac(2), mac(1)), "p0 p2")
	r.Run("set bridge-domain 1 flood 1 uu-flood 0")
	wantPorts(t, r, "p0", frame(mac(1), everyone), "p1 p2")
	r.WantDropped("p1", frame(mac(2), mac(1)), "flooding is off")
}

func TestStationsAreForgotten(t *testing.T) {
	for name, change := range map[string]func(*kit.Router){
		"clear":  func(r *kit.Router) { r.Run("clear l2fib interface p0") },
		"delete": func(r *kit.Router) { r.Run("delete interface p0"); r.Run(ports(1)) },
		"l3":     func(r *kit.Router) { r.Run("set interface l3 p0"); r.Run("set interface l2 bridge p0 1") },
		"move":   func(r *kit.Router) { r.Run("set interface l2 bridge p0 2"); r.Run("set interface l2 bridge p0 1") },
		"carrier": func(r *kit.Router) {
			r.Alter("p0", func(i *iface.Info) { i.Carrier = false })
			r.Alter("p0", func(i *iface.Info) { i.Carrier = true })
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := kit.New(t, ports(3), kit.Options{})
			r.Feed(kit.Frame{Interface: "p0", Bytes: frame(mac(1), everyone)}, kit.Frame{Interface: "p1", Bytes: frame(mac(2), everyone)})
			change(r)
			wantPorts(t, r, "p2", frame(mac(3), mac(1)), "p0 p1")
			wantPorts(t, r, "p2", frame(mac(3), mac(2)), "p1")
		})
	}
}

func TestAVectorOfBroadcastsReachesManyPorts(t *testing.T) {
	config := ports(1) + "set interface l3 p0\ncreate sub-interfaces p0 1-200\n"
	for n := range 200 {
		config += fmt.Sprintf("set interface state p0.%d up\nset interface l2 bridge p0.%[1]d 1\n", n+1)
	}
	r, frames := kit.New(t, config, kit.Options{}), [][]byte{}
	for n := range 256 {
		frames = append(frames, slices.Insert(frame(mac(1), everyone, byte(n)), 12, 0x81, 0, 0, 1))
	}
	next := map[byte]int{}
	for _, f := range r.Send("p0", frames...) {
		if vlan := f.Bytes[15]; int(f.Bytes[18]) == next[vlan] {
			next[vlan]++
		}
	}
	for vlan := range byte(199) {
		if next[vlan+2] != 256 {
			t.Fatalf("VLAN %d got %d frames in order; drops: %v", vlan+2, next[vlan+2], r.Drops())
		}
	}
}

func TestASuccessorKnowsTheStations(t *testing.T) {
	old, next := kit.New(t, ports(3), kit.Options{Workers: 2}), kit.New(t, "create loopback interface\ncreate bridge-domain 9\n"+ports(3), kit.Options{})
	exporter, err := state.NewExporter(old.System, func() int64 { return old.Now().UnixNano() }, true)
	if err != nil {
		t.Fatal(err)
	}
	defer exporter.Close()
	var stream bytes.Buffer
	reader, importer := state.NewReader(&stream, next.Language().Features()), state.NewImporter(next.System)
	for i := range 3 { // each round moves some, and grows the table under the rest
		for n := range 3000 {
			old.Send(fmt.Sprint("p", i), frame(mac(2000*i+n), everyone))
		}
		old.Run(fmt.Sprint("clear l2fib mac ", mac(i)))
		old.Wait(10 * time.Second)
		next.Wait(10 * time.Second)
		_, errWrite := exporter.Round(&stream)
		round, err := reader.Next()
		if err != nil || errWrite != nil {
			t.Fatal(err, errWrite)
		}
		importer.Apply(round, state.Moment{Now: next.Now().UnixNano()})
	}
	list := func(r *kit.Router) []stationRow {
		return slices.SortedFunc(slices.Values(kit.Rows[stationRow](r, "show l2fib")), func(a, b stationRow) int { return strings.Compare(a.MAC, b.MAC) })
	}
	if got, want := list(next), list(old); len(want) != 6997 || !slices.Equal(got, want) {
		t.Errorf("it knows %d stations for %d, or not the same", len(got), len(want))
	}
}

func TestConfiguration(t *testing.T) {
	const more = `create loopback interface
		create bridge-domain 7 learn 0 uu-flood 0 mac-age 0 learn-limit 9
		set interface l2 bridge loop0 7 bvi
		set interface l2 bridge p1 7 3
		l2fib add 02:00:00:00:00:07 7 p1
		l2fib add 02:00:00:00:00:08 7 filter`
	r := kit.New(t, ports(2)+more, kit.Options{})
	printed := r.Run("show config")
	if again := kit.New(t, printed, kit.Options{}).Run("show config"); again != printed || strings.Count(printed, " 7") != 5 {
		t.Errorf("got\n%sfrom\n%s", again, printed)
	}
	for line, want := range map[string]string{
		"create bridge-domain 7":                                         "already",
		"create bridge-domain 0":                                         "from 1 to 16777215",
		"set bridge-domain 7 learn 2":                                    "learn must be from 0 to 1",
		"set bridge-domain 8 learn 1":                                    "no bridge domain 8",
		"set interface l2 bridge p0 7 shg 256":                           "from 0 to 255",
		"set interface l2 bridge p0 1 bvi":                               "create loopback",
		"set interface l2 bridge loop0 1":                                "add `bvi`",
		"create loopback interface\nset interface l2 bridge loop1 7 bvi": "already has the routed interface loop0",
		"l2fib add 02:00:00:00:00:07 7 p0":                               "not a port",
		"l2fib add 03:00:00:00:00:07 7 p1":                               "not a unicast",
		"l2fib del 02:00:00:00:00:09 7":                                  "no static entry",
		"set interface mac address loop0 02:00:00:00:00:07":              "is the MAC of loop0",
		"show l2fib bridge-domain 8":                                     "no bridge domain 8",
	} {
		if _, err := r.Try(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", line, err, want)
		}
	}
	if r.Run("delete bridge-domain 7\ndelete bridge-domain 1"); strings.Contains(r.Run("show config\nshow graph\nshow l2fib\nclear l2fib"), "bridge") {
		t.Error("some of it is left")
	}
}
