package trace_test

import (
	"slices"
	"strings"
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

var v4, v6 = kit.Families()[0], kit.Families()[1]

type traced struct {
	In    string
	Steps []struct{ Node, Outcome string }
}

func (p traced) path() string {
	var nodes []string
	for _, s := range p.Steps {
		nodes = append(nodes, s.Node)
	}
	return strings.Join(nodes, " ")
}

func TestTraceFollowsTheFirstPackets(t *testing.T) {
	r := kit.New(t, kit.Routing+"trace add 2", kit.Options{})
	r.Send("lan", packets.Between("10.0.0.5:4000", "203.0.113.9:80").TCP(packets.Segment{Flags: "S", Seq: 9}),
		v6.Outbound().WithTTL(1).UDP(nil), v4.Outbound().UDP(nil))
	got := kit.Rows[traced](r, "show trace")
	if len(got) != 2 || got[0].In != "lan" ||
		got[0].path() != "pcap-input ethernet-input ip4-input ip4-lookup ip4-rewrite wan-output wan-tx" ||
		got[1].path() != "pcap-input ethernet-input ip6-input ip6-lookup ip6-rewrite ip6-icmp-error" {
		t.Errorf("got %v", got)
	}
	text := r.Run("show trace")
	for _, want := range []string{
		"Packet 1, from lan at 2023-11-14T22:13:20Z", "10.0.0.5 > 203.0.113.9 ttl 64, TCP 4000 > 80 [S] seq 9",
		"next hop 198.18.0.2 wan", "ttl 64 -> 63", "hop limit 1", "ttl exceeded",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in\n%s", want, text)
		}
	}
	r.Run("clear trace")
	r.Send("lan", v4.Outbound().UDP(nil))
	if got := kit.Rows[traced](r, "show trace"); len(got) > 0 {
		t.Errorf("after clearing: %v", got)
	}
}

func TestTraceFromANode(t *testing.T) {
	r := kit.New(t, kit.Routing+"trace add ip6-rewrite 5", kit.Options{})
	r.Send("lan", v4.Outbound().UDP(nil), v6.Outbound().UDP(nil))
	if got := kit.Rows[traced](r, "show trace"); len(got) != 1 || got[0].path() != "ip6-rewrite wan-output wan-tx" {
		t.Errorf("got %v", got)
	}
}

func TestTraceFollowsAPacketToAnotherWorkerAndThroughWaiting(t *testing.T) {
	r := kit.New(t, kit.Routing+"trace add 1", kit.Options{Wired: true, Workers: 2})
	r.ReceiveOn(1)
	r.Send("lan", v4.Outbound().UDP(nil))
	r.Send("wan", packets.HostAt(v4.Gateway, "02:00:00:00:00:04").Answer(packets.HostAt(v4.Wan, kit.WanMAC)))
	got := kit.Rows[traced](r, "show trace")
	if len(got) != 1 || !strings.HasSuffix(got[0].path(), "ip4-rewrite neighbor-resolve neighbor-resolve interface-output wan-output wan-tx") {
		t.Errorf("got %v", got)
	}
	if text := r.Run("show trace"); !strings.Contains(text, "on worker 0") {
		t.Errorf("the change of worker is not in\n%s", text)
	}
}

func TestTrafficOutlastsATrace(t *testing.T) {
	r := kit.New(t, kit.Routing+"trace add 300", kit.Options{})
	if n := len(r.Send("lan", slices.Repeat([][]byte{v4.Outbound().UDP(nil)}, 3000)...)); n != 3000 {
		t.Errorf("%d of 3000 were forwarded", n)
	}
	if n := len(kit.Rows[traced](r, "show trace")); n != 300 {
		t.Errorf("%d were traced, want 300", n)
	}
}

func TestRejectedTraces(t *testing.T) {
	r := kit.New(t, kit.Routing, kit.Options{})
	for command, cause := range map[string]string{
		"trace add 0": "1 to 10000", "trace add 10001": "1 to 10000", "trace add ip5-input 1": "no node",
		"trace add 10 udp dropped": "dropped belongs to the command", "trace add 10 port 53 and dropped": "goes before the filter",
		"capture udp count 2": "count belongs to the command",
	} {
		if _, err := r.Try(command); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want an error with %q", command, err, cause)
		}
	}
}

func TestTraceOfDropsByFilterNamesTheRuleAndWhatNATChanged(t *testing.T) {
	r := kit.New(t, kit.Routing+`set interface nat44 in lan out wan
nat44 add interface address wan
set interface mtu 1000 wan
firewall add deny proto udp dport 23 name telnet
firewall add permit from lan
trace add 5 dropped host 10.0.0.5 and udp`, kit.Options{Workers: 2})
	r.Send("lan", packets.Between("10.0.0.5:9", "203.0.113.9:53").UDP(nil), packets.Between("10.0.0.6:9", "203.0.113.9:23").UDP(nil),
		packets.Between("10.0.0.5:9", "203.0.113.9:23").UDP(nil))
	r.Send("lan", packets.Between("10.0.0.5:4000", "203.0.113.9:53").WithTTL(1).UDP(nil))
	if got := kit.Rows[traced](r, "show trace"); len(got) != 2 || !strings.HasSuffix(got[0].path(), "firewall") {
		t.Errorf("got %v", got)
	}
	text := r.Run("show trace")
	for _, want := range []string{"drop: denied (rule telnet)", "source 10.0.0.5 -> 198.18.0.1", "drop: ttl exceeded"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in\n%s", want, text)
		}
	}
}

func TestTraceFromAVirtualInterface(t *testing.T) {
	r := kit.New(t, kit.Routing+"create sub-interfaces lan 100\nset interface state lan.100 up\ntrace add 5 from lan.100", kit.Options{})
	frame := v4.Outbound().UDP(nil)
	r.Send("lan", frame, packets.WithTags(frame, 0x8100<<16|100))
	if all := kit.Rows[traced](r, "show trace"); len(all) != 1 || all[0].In != "lan.100" {
		t.Errorf("got %+v", all)
	}
}
