package e2e

import (
	"slices"
	"strings"
	"testing"

	"weft/test/lab"
	"weft/test/packets"
)

func TestExplainOfflineAndInADaemonAgree(t *testing.T) {
	t.Parallel()
	config, question := offline("", "")+outbound, "from lan tcp "+lab.Client4+":4000 "+lab.Server4+":80"
	type answer struct {
		Verdict, Out, Rule string
		Path               []string
	}
	d := start(t, config)
	live := decode[answer](t, d.ctl("--json", "explain "+question).succeeds())
	dry := decode[answer](t, weft(t, append([]string{"explain", "--json", file(t, "a.conf", config)}, strings.Fields(question)...)...).succeeds())
	if live.Verdict != "forward" || live.Out != "wan" || live.Rule != "outbound" || !slices.Equal(live.Path, dry.Path) {
		t.Errorf("the daemon says %+v, and offline it is %+v", live, dry)
	}
	next := file(t, "next.conf", config+"firewall add deny proto tcp name closed before outbound")
	wantText(t, d.ctl("config explain "+next+" "+question).succeeds(), "drop", "closed")
}

func TestReplayAgainstAnotherConfiguration(t *testing.T) {
	t.Parallel()
	base := lab.Routing + outbound + "ip route add 0.0.0.0/0 via 198.18.0.2 wan\n"
	to := func(dst string) []byte { return packets.Between(lab.Client4+":4000", dst).UDP(nil) }
	in := "lan=" + capture(t, to("203.0.113.9:53"), to("203.0.113.9:23"), to("203.0.113.9:23"), to("192.0.2.1:53"))
	against := func(more string, flags ...string) outcome {
		return weft(t, append([]string{"replay", file(t, "a.conf", base), "--against", file(t, "b.conf", base+more), "--in", in}, flags...)...)
	}
	if out := against("firewall add permit proto udp before outbound", "--json", "--workers", "2").succeeds(); out != "[]\n" {
		t.Errorf("another rule for the same verdict gives %s", out)
	}
	out := against("firewall add deny proto udp dport 23 name telnet before outbound\nip route add 192.0.2.0/24 via 198.18.0.3", "--json").fails("would change: 2")
	type change struct{ Dst, Before, After string }
	const before = " forward via 198.18.0.2 wan (rule outbound)"
	if got, want := decode[[]change](t, out), []change{
		{"203.0.113.9", "2" + before, "2 drop (denied, rule telnet)"}, {"192.0.2.1", "1" + before, "1 forward via 198.18.0.3 wan (rule outbound)"},
	}; !slices.Equal(got, want) && !slices.Equal(got, []change{want[1], want[0]}) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	against("firewall add frobnicate").fails("b.conf:")
	against("", "--out", "wan=x.pcap").fails("--against")
}

func TestExplainWithoutADaemonFindsShapersIdle(t *testing.T) {
	t.Parallel()
	config := file(t, "weft.conf", offline("", "")+"shaper set wan rate 100mbit\n")
	wantText(t, weft(t, "explain", config, "from lan udp 10.0.0.5 198.18.0.2").succeeds(), "wan-tx")
}
