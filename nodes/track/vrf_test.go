package track_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

// Red and blue have lan's addresses. Both reach a service in table 3, which has a way back to red alone.
func leaking(t *testing.T, workers int, rules string) *kit.Router {
	t.Helper()
	config := kit.Routing + kit.Tenant("red", 1) + kit.Tenant("blue", 2) + `create interface af_xdp host-if eth9 name service
ip table add 3
set interface ip table service 3
set interface state service up
set interface ip address service 172.16.0.1/24
set interface ip address service 2001:db8:5::1/64
ip route add 172.16.0.0/24 table 1 via lookup-in-table 3
ip route add 2001:db8:5::/64 table 1 via lookup-in-table 3
ip route add 172.16.0.0/24 table 2 via service
ip route add 2001:db8:5::/64 table 2 via service
ip route add 10.0.0.0/24 table 3 via lookup-in-table 1
ip route add 2001:db8:1::/64 table 3 via red
set conntrack limit 3000
`
	return kit.New(t, config+rules, kit.Options{Workers: workers})
}

func wantTables(t *testing.T, r *kit.Router, filter, want string) {
	t.Helper()
	var got []string
	for _, f := range kit.Rows[struct {
		Table, Packets int
		DstTable       int `json:"dst_table"`
		Replies        int `json:"reply_packets"`
	}](r, "show flows "+filter) {
		got = append(got, fmt.Sprintf("%d>%d:%d+%d", f.Table, f.DstTable, f.Packets, f.Replies))
	}
	if slices.Sort(got); strings.Join(got, " ") != want {
		t.Errorf("the flows are %v, want %s", got, want)
	}
}

func TestALeakedFlowFindsItsRepliesAndNoOthers(t *testing.T) {
	for _, ends := range [][2]string{{"10.0.0.5:4000", "172.16.0.9:53"}, {"[2001:db8:1::5]:4000", "[2001:db8:5::9]:53"}} {
		for _, workers := range []int{1, 3} {
			r, p := leaking(t, workers, "firewall add permit to service\n"), packets.Between(ends[0], ends[1])
			kit.Only(t, r.Send("blue", p.UDP(nil)), "service")
			r.WantDropped("service", p.Reversed().UDP(nil), "denied") // it would go to red
			sent := kit.Only(t, r.Send("red", p.UDP(nil)), "service")
			kit.Only(t, r.Send("service", p.Reversed().UDP(nil)), "red")
			unreachable := p.Reversed().ICMP(layers.CreateICMPv4TypeCode(3, 3), layers.CreateICMPv6TypeCode(1, 4), append(make([]byte, 4), sent.Datagram...))
			kit.Only(t, r.Send("service", unreachable), "red")
			wantTables(t, r, "", "1>3:1+1 2>3:1+0")

			r.Run("set conntrack limit 6000") // which moves the flows
			kit.Only(t, r.Send("service", p.Reversed().UDP(nil)), "red")
			wantTables(t, r, "table 3", "1>3:1+2 2>3:1+0")
			r.Run("clear flows table 1")
			wantTables(t, r, "", "2>3:1+0")
		}
	}
}

func TestTheRoutersOwnFlowsStayInTheirTable(t *testing.T) {
	r := leaking(t, 2, "firewall add permit to local proto icmp\n")
	for _, in := range []string{"red", "blue", "lan"} {
		kit.Only(t, r.Send(in, packets.Between("10.0.0.5", "10.0.0.1").Echo(1)), in)
	}
	kit.Only(t, r.Send("red", packets.Between("10.0.0.5", "172.16.0.1").Echo(1)), "red")
	wantTables(t, r, "", "0>0:1+1 1>1:1+1 1>3:1+1 2>2:1+1")
}

func TestMonitorsKeepTablesApart(t *testing.T) {
	r, p := leaking(t, 2, "set interface mode red monitor\nset interface mode blue monitor\n"), packets.Between("10.0.0.5:1", "172.16.0.9:2")
	r.Send("red", p.UDP(nil), p.Reversed().UDP(nil))
	r.Send("blue", p.UDP(nil))
	wantTables(t, r, "", "1>1:1+1 2>2:1+0")
}

func TestACookieIsGoodInOneTable(t *testing.T) {
	r, p := leaking(t, 1, "firewall add permit to service proto tcp synproxy\n"), packets.Between("10.0.0.5:4000", "172.16.0.9:80")
	challenge := kit.Only(t, r.Send("red", p.TCP(packets.Segment{Flags: "S"})), "red")
	proof := p.TCP(packets.Segment{Flags: "A", Seq: 1, Ack: binary.BigEndian.Uint32(challenge.Payload[4:]) + 1, Window: 1000})
	r.WantDropped("blue", proof, "invalid: belongs to no flow")
	kit.Only(t, r.Send("red", proof), "service")
	if sent := r.Send("service", p.Reversed().TCP(packets.Segment{Flags: "SA", Ack: 1, Window: 1000})); len(sent) != 2 || sent[0].Interface+sent[1].Interface != "redservice" {
		t.Errorf("the handshakes end with %v", sent)
	}
}
