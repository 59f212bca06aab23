package track_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"weft/test/kit"
	"weft/test/packets"
)

// fourFlows starts flows from ports 1 and 2, and a ping with the identifier 3, and one from port 4 of the far host.
func fourFlows(t *testing.T, f kit.Family) *kit.Router {
	t.Helper()
	r := kit.New(t, kit.Routing+"set conntrack limit 100\nfirewall add permit\nfirewall add permit to local", kit.Options{Workers: 2})
	udp := withPorts(f.Outbound(), 1, 53)
	r.Send("lan", udp.Sized(100), withPorts(f.Outbound(), 2, 80).TCP(packets.Segment{Flags: "S"}), f.ToRouter().Echo(3))
	r.Wait(2 * time.Second)
	r.Send("wan", udp.Reversed().Sized(200), udp.Reversed().Sized(300), withPorts(f.Outbound().Reversed(), 4, 80).UDP(nil))
	return r
}

func sourcePorts(r *kit.Router, filter string) (ports string) {
	var all []string
	for _, flow := range kit.Rows[struct{ Sport int }](r, "show flows "+filter) {
		all = append(all, fmt.Sprint(flow.Sport))
	}
	slices.Sort(all)
	return strings.Join(all, "")
}

func TestFiltersPickFlowsToShowAndClear(t *testing.T) {
	for _, f := range kit.Families() {
		for filter, want := range map[string]string{
			"": "1234", "from lan": "123", "to lan": "4", "to local": "3", "from local": "",
			"proto udp": "14", "proto 6": "2", "proto icmp": "3", "state replied": "13", "state SYN-SENT": "2", "nat": "",
			"src " + f.Far: "4", "dst " + f.Far: "12", "host " + f.Far: "124", "host " + f.Default: "1234",
			"sport 2-3": "23", "dport 80": "24", "port 4-53": "14", "dport 80 proto udp": "4", "dport 80 to local": "",
			"not udp": "23", "dport 53 or 80": "124", "from lan and (tcp or dst port 53)": "12", "table 0": "1234",
		} {
			t.Run(f.Name+" "+filter, func(t *testing.T) {
				r := fourFlows(t, f)
				shown, said := sourcePorts(r, filter), r.Run("clear flows "+filter)
				if shown != want || said != fmt.Sprintln("flows cleared:", len(want)) {
					t.Errorf("shown are %q, want %q; %s", shown, want, said)
				}
				if left := sourcePorts(r, ""); len(left) != 4-len(want) || strings.ContainsAny(left, want) {
					t.Errorf("left are %q", left)
				}
			})
		}
	}
}

func TestBadFiltersClearNothing(t *testing.T) {
	r := fourFlows(t, kit.Families()[0])
	for _, filter := range []string{"from nowhere", "to nowhere", "proto quic", "state open", "src 10.0.0.1/8", "port 70000", "limit -1", "udp limit", "udp limit x", "table 9", "everything"} {
		for _, verb := range []string{"show", "clear"} {
			if out, err := r.Try(verb + " flows " + filter); err == nil || out != "" || sourcePorts(r, "") != "1234" {
				t.Errorf("%s flows %s gave %q and %v, and left %q", verb, filter, out, err, sourcePorts(r, ""))
			}
		}
	}
}

func TestFlowAsShown(t *testing.T) {
	type flow struct {
		Proto, Src, Dst, State, In, Out       string
		Sport, Dport, Packets, Bytes, Expires int
		ReplyPackets                          int `json:"reply_packets"`
		ReplyBytes                            int `json:"reply_bytes"`
		First, Last                           time.Time
	}
	for _, f := range kit.Families() {
		r := fourFlows(t, f)
		want := flow{"udp", f.Host, f.Far, "replied", "lan", "wan", 1, 53, 1, 100, 120, 2, 500, r.Now().Add(-2 * time.Second).UTC(), r.Now().UTC()}
		if got := kit.Rows[flow](r, "show flows sport 1"); !slices.Equal(got, []flow{want}) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestListingTakesManyVisits(t *testing.T) {
	const flows = 3000
	r := kit.New(t, kit.Routing+"set conntrack limit 10000\nfirewall add permit", kit.Options{Workers: 2})
	for n := range flows {
		r.Send("lan", floodFrom(kit.Families()[n%2], n).UDP(nil))
	}
	for filter, want := range map[string]int{"": flows, "limit 0": 0, "limit 1": 1, "limit 2000": 2000, "limit 9999": flows, "src ::/0 limit 2000": flows / 2,
		"limit 7 udp": 7, "ip6 limit 7 from lan": 7, "not tcp LIMIT 7": 7} {
		distinct, rows := map[string]bool{}, kit.Rows[struct{ Src string }](r, "show flows "+filter)
		for _, row := range rows {
			distinct[row.Src] = true
		}
		if len(rows) != want || len(distinct) != want {
			t.Errorf("%q lists %d flows, %d of them distinct, want %d", filter, len(rows), len(distinct), want)
		}
	}
	if said := r.Run("clear flows"); said != fmt.Sprintln("flows cleared:", flows) {
		t.Error(said)
	}
}
