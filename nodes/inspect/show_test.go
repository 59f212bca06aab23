package inspect_test

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"weft/cli/command"
	"weft/test/kit"
	"weft/test/packets"
)

var v4, v6 = kit.Families()[0], kit.Families()[1]

// showCommands asks the grammar for every show command that is all keywords.
func showCommands(t *testing.T, r *kit.Router, words ...string) (commands []string) {
	t.Helper()
	suggestions, err := r.Suggest(t.Context(), words)
	if err != nil {
		t.Fatal(err)
	}
	takesAnything := slices.ContainsFunc(suggestions, func(s command.Suggestion) bool { return s.Type == "words" })
	for _, s := range suggestions {
		if s.Value == "" && s.Word == "" {
			commands = append(commands, strings.Join(words, " "))
		} else if s.Value == "" && !takesAnything {
			commands = append(commands, showCommands(t, r, append(slices.Clone(words), s.Word)...)...)
		}
	}
	return commands
}

func TestEveryShowCommand(t *testing.T) {
	r := kit.New(t, "", kit.Options{Wired: true, Workers: 2})
	commands := showCommands(t, r, "show")
	if !slices.Contains(commands, "show ip6 fib summary") {
		t.Fatalf("the grammar gave only %q", commands)
	}
	check := func(when string) {
		for _, command := range commands {
			if _, err := r.Try(command); err != nil {
				t.Errorf("%s, %s: %v", when, command, err)
			}
			out, err := r.JSON(command)
			if err != nil || !json.Valid([]byte(out)) || strings.Count(out, "\n") != 1 || strings.HasPrefix(out, "null") {
				t.Errorf("%s, %s: got %q and %v, want a document on one line", when, command, out, err)
			}
		}
	}
	check("with no configuration")
	r.Run(kit.Routing + "firewall default forward permit\nfirewall add permit proto udp\ntrace add 100")
	for _, f := range kit.Families() {
		r.Send("lan", packets.HostAt(f.Host, "02:00:00:00:00:05").Ask(netip.MustParseAddr(f.Lan)),
			f.Outbound().UDP(nil), f.Outbound().WithTTL(1).UDP(nil), f.ToRouter().Echo(1), nil)
	}
	check("with traffic")
	r.Run("delete interface lan")
	check("with lan deleted")
	r.Run("delete interface wan")
	check("with both deleted")
}

func TestShowErrors(t *testing.T) {
	type row struct {
		Node, Reason string
		Count        int
	}
	r := kit.New(t, kit.Routing, kit.Options{})
	r.Send("lan", nil, nil, v6.Outbound().WithTTL(1).UDP(nil), v4.Outbound().UDP(nil))
	r.Run("set interface mtu 1400 wan\nclear runtime")
	want := []row{{"ethernet-input", "frame too short", 2}, {"ip6-icmp-error", "ttl exceeded", 1}}
	if got := kit.Rows[row](r, "show errors"); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if text := strings.Join(strings.Fields(r.Run("show errors")), " "); !strings.HasPrefix(text, "COUNT NODE REASON 2 ethernet-input frame too short") {
		t.Errorf("the text is %q", text)
	}
	r.Run("clear errors")
	if got := kit.Rows[row](r, "show errors"); len(got) > 0 {
		t.Errorf("after clearing: %v", got)
	}
}

func TestShowRuntime(t *testing.T) {
	type row struct {
		Node           string
		Calls, Packets int
	}
	r := kit.New(t, kit.Routing, kit.Options{})
	r.Send("lan", slices.Repeat([][]byte{v4.Outbound().UDP(nil)}, 300)...)
	var want []row
	for _, node := range []string{"pcap-input", "ethernet-input", "ip4-input", "ip4-lookup", "ip4-rewrite", "wan-output", "wan-tx"} {
		want = append(want, row{node, 2, 300})
	}
	if got := kit.Rows[row](r, "show runtime"); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	r.Run("clear runtime")
	if got := kit.Rows[row](r, "show runtime"); len(got) > 0 {
		t.Errorf("after clearing: %v", got)
	}
}

func TestShowGraph(t *testing.T) {
	type row struct {
		Node        string
		Next, Drops []string
	}
	rows := kit.Rows[row](kit.New(t, kit.Routing, kit.Options{}), "show graph")
	if !slices.ContainsFunc(rows, func(r row) bool {
		return r.Node == "ip4-input" && slices.Equal(r.Next, []string{"ip4-lookup"}) && slices.Contains(r.Drops, "bad checksum")
	}) {
		t.Errorf("ip4-input is missing or wrong in %v", rows)
	}
}

func TestHeldPacketsShow(t *testing.T) {
	r := kit.New(t, kit.Routing, kit.Options{Wired: true})
	r.Send("lan", v4.Outbound().UDP(nil), v4.Outbound().UDP(nil), v4.Outbound().UDP(nil), nil)
	type totals struct{ Received, Generated, Sent, Dropped, Held int }
	if got := kit.Rows[totals](r, "show packets")[0]; got != (totals{4, 1, 1, 1, 3}) {
		t.Errorf("got %+v", got)
	}
	type buffers struct {
		InUse int `json:"in_use"`
	}
	if got := kit.Rows[buffers](r, "show buffers"); !slices.Equal(got, []buffers{{3}, {0}, {0}}) {
		t.Errorf("buffers in use: %v", got)
	}
}
