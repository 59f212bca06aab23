package ip_test

import (
	"fmt"
	"strings"
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

// inTable returns [kit.Routing] once more, on the interfaces lanN and wanN of table N.
func inTable(n int) string {
	script := fmt.Sprintln("ip table add", n)
	for _, name := range []string{"lan", "wan"} {
		script += fmt.Sprintf("create interface pcap name %s%d\nset interface ip table %[1]s%[2]d %[2]d\n", name, n)
	}
	_, rest, _ := strings.Cut(kit.Routing, "02:00:00:00:00:02\n")
	return script + strings.NewReplacer("lan", fmt.Sprint("lan", n), "wan", fmt.Sprint("wan", n), " via", fmt.Sprint(" table ", n, " via")).Replace(rest)
}

func TestTablesWithTheSameAddressesStayApart(t *testing.T) {
	const config = "ip table add 32767 name last\n"
	script := kit.Routing + config
	for n := 1; n <= 20; n++ { // the last few have compact tables
		script += inTable(n)
	}
	r := kit.New(t, kit.New(t, script, kit.Options{}).Run("show config"), kit.Options{})
	for _, f := range kit.Families() {
		var frames []kit.Frame
		for i := range 600 {
			n := []string{"", "1", "20"}[i/(1+i/100)%3] // in runs of several lengths
			frames = append(frames, kit.Frame{Interface: "lan" + n, Bytes: f.Outbound().UDP([]byte(n))})
		}
		sent := r.Feed(frames...)
		for _, frame := range sent {
			if p := kit.Only(t, []kit.Frame{frame}, frame.Interface); frame.Interface != "wan"+string(p.Payload[8:]) {
				t.Fatalf("a packet from lan%s left by %s", p.Payload[8:], frame.Interface)
			}
		}
		if len(sent) != len(frames) {
			t.Fatalf("%d of %d were sent", len(sent), len(frames))
		}
		for _, answered := range [][]byte{f.ToRouter().Echo(1), f.Outbound().WithTTL(1).UDP(nil), f.ToRouter().TCP(packets.Segment{})} {
			kit.Only(t, r.Send("lan20", answered), "lan20")
		}
	}
	r.Run("delete interface lan20\ndelete interface wan20\nip route add 192.0.2.0/24 via drop table 20\nip table del 20\nip table add 20")
	if routes := kit.Rows[routeRow](r, "show ip fib table 20"); len(routes) != 0 {
		t.Errorf("a new table has the routes %v", routes)
	}
}

func TestLeaks(t *testing.T) {
	for _, f := range kit.Families() {
		for via, want := range map[string]string{
			"198.18.0.9 wan": "wan 9", "198.18.0.9 next-hop-table 0": "wan 9", "198.18.0.9": "wan1 9",
			"lookup-in-table 0": "wan 2", "lookup-in-table 2": "no route",
		} {
			r := kit.New(t, kit.Routing+inTable(1)+"ip table add 2\nip route add "+f.Default+" table 2 via lookup-in-table 1\n"+
				"ip route add "+f.Far+" table 1 via "+via, kit.Options{})
			r = kit.New(t, r.Run("show config"), kit.Options{})
			if got := outcomeOf(r, "lan1", f.Outbound().UDP(nil)); got != want {
				t.Errorf("via %s: got %s, want %s", via, got, want)
			}
			kit.Only(t, r.Send("lan1", f.Outbound().WithTTL(1).UDP(nil)), "lan1")
		}
	}
}

func TestAThousandTablesAreSmall(t *testing.T) {
	var script strings.Builder
	for n := 1; n <= 1000; n++ {
		fmt.Fprintf(&script, "ip table add %d\nip route add 0.0.0.0/0 table %[1]d via lookup-in-table 0\n", n)
	}
	r := kit.New(t, kit.Routing+script.String(), kit.Options{})
	if size := kit.Rows[struct{ Bytes int }](r, "show ip fib table 1000 summary")[0].Bytes; size > 1000 {
		t.Errorf("a table with one route takes %d bytes", size)
	}
}
