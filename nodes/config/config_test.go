package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"weft/dataplane/control"
	"weft/test/kit"
	"weft/test/packets"
)

const gateway = kit.Routing + "firewall add permit from lan name out\nset interface nat44 in lan out wan\nnat44 add address 198.19.0.1\n"

func file(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "weft.conf")
	if err := os.WriteFile(path, []byte(text), 0o640); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantError(t *testing.T, r *kit.Router, commands, want string) {
	t.Helper()
	if _, err := r.Try(commands); !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("%s gives %v, want %s", commands, err, want)
	}
}

func TestApplyTouchesOnlyWhatDiffers(t *testing.T) {
	r, p := kit.New(t, gateway+"ip route add 10.9.0.0/16 via drop", kit.Options{}), packets.Between("10.0.0.5:1000", "203.0.113.9:53")
	out := kit.Only(t, r.Send("lan", p.UDP(nil)), "wan")
	answer := packets.Between("203.0.113.9:53", fmt.Sprint(out.Src, ":", int(out.Payload[0])<<8|int(out.Payload[1])))

	// Were interfaces or rules numbered by their place in the file, all would move.
	next := "create interface pcap name first\nfirewall add deny proto gre\n" + gateway
	r.Run("config apply " + file(t, next+"show flows\nclear flows\n"))
	if got, want := r.Run("show config"), kit.New(t, next, kit.Options{}).Run("show config"); got != want {
		t.Errorf("the configuration is\n%s\nwant\n%s", got, want)
	}
	kit.Only(t, r.Send("wan", answer.UDP(nil)), "lan")
	type counted struct {
		Name    string
		Packets int
		Rx      int `json:"rx_packets"`
	}
	if rule, lan := kit.Rows[counted](r, "show firewall")[1], kit.Rows[counted](r, "show interface lan")[0]; rule.Packets != 1 || lan.Rx != 1 {
		t.Errorf("the counts are %+v and %+v", rule, lan)
	}

	r.Run("config apply " + file(t, strings.Replace(gateway, "from lan", "from lan dport 80", 1)))
	if sent := r.Send("wan", answer.UDP(nil)); len(sent) > 0 && sent[0].Interface == "lan" {
		t.Error("a flow has outlived its rule")
	}
}

// The routes print the same, but the NAT's addresses are among them.
func TestApplyFollowsWhatIsNotPrinted(t *testing.T) {
	r := kit.New(t, gateway, kit.Options{})
	r.Run("config apply " + file(t, strings.Replace(gateway, "198.19.0.1", "198.19.0.2", 1)))
	if routes := r.Run("show ip fib"); strings.Contains(routes, "198.19.0.1") || !strings.Contains(routes, "198.19.0.2") {
		t.Error(routes)
	}
}

func TestBadApplyChangesNothing(t *testing.T) {
	r := kit.New(t, gateway, kit.Options{})
	before := r.Run("show config\nconfig history")
	for commands, want := range map[string]string{
		"config apply " + file(t, kit.Routing+"nonsense"):              `weft.conf:13: unexpected "nonsense"`,
		"config apply " + file(t, kit.Routing+"graph remove firewall"): "weft.conf:13: graph remove firewall: there is no node",
		"config apply " + file(t, "# to be written\n"):                 "has no configuration in it",
		"config apply " + file(t, gateway) + " confirm 0":              "a time span is from",
		"config apply " + t.TempDir():                                  "not a regular file",
		"config rollback 0\nfirewall add permit":                       "test:1: this command replaces the whole",
		"config rollback 0\nconfig rollback 1":                         "must come first",
		"exec " + file(t, "config rollback 0"):                         "must come first",
		"config apply " + file(t, gateway+"config rollback 0"):         "weft.conf:16: this command",
		"config apply": "no start-up file",
		"config save":  "no start-up file",
		"config save " + filepath.Join(t.TempDir(), "no", "such"): "cannot save",
		"config save /dev/null":                                   "not a regular file",
		"config confirm":                                          "nothing awaits",
		"config rollback":                                         "no earlier configuration",
		"config rollback 7":                                       "the history has 0 to 1",
		"config diff 1 7":                                         "no revision 7",
		"show config 7":                                           "no revision 7",
		"config diff " + file(t, "firewall del x"):                "weft.conf:1: there is no rule x",
	} {
		if wantError(t, r, commands, want); r.Run("show config\nconfig history") != before {
			t.Fatalf("%s has changed the router", commands)
		}
	}
}

func TestHistoryDiffAndRollback(t *testing.T) {
	r := kit.New(t, gateway, kit.Options{})
	first := r.Run("show config")
	r.Run("config apply " + file(t, gateway)) // it changes nothing, and so is no revision
	if err := r.Load(control.Script{Text: strings.NewReader("firewall add deny name first before out"), Who: "ops"}); err != nil {
		t.Fatal(err)
	}
	const added, removed = `{"removed":[],"added":["firewall add deny name first"]}`, `{"removed":["firewall add deny name first"],"added":[]}`
	for commands, want := range map[string]string{"config diff 1": added, "config diff 2 1": removed, "config diff " + file(t, gateway): removed} {
		if got, err := r.JSON(commands); got != want+"\n" {
			t.Errorf("%s gives %s, %v", commands, got, err)
		}
	}
	if diff := r.Run("config diff 1"); !strings.HasPrefix(diff, "--- 1\n+++ running\n@@") || r.Run("config diff 2") != "" {
		t.Error(diff)
	}
	if r.Run("config rollback"); r.Run("show config") != first || r.Run("show config 2") == first {
		t.Error("it has not gone back")
	}
	history := kit.Rows[control.Revision](r, "config history")
	if h := history[2]; len(history) != 4 || h.Number != 2 || h.Who != "ops" || h.What != "firewall add deny name first before out" || time.Since(h.Time) > time.Hour {
		t.Errorf("%+v", history)
	}
	for i := range 200 {
		r.Run(fmt.Sprint("set conntrack timeout udp ", i+1))
	}
	wantError(t, r, "config rollback 1", "the history has 104 to 203")
}

func TestApplyThatIsNotConfirmedIsUndone(t *testing.T) {
	r := kit.New(t, gateway, kit.Options{})
	first, trial := r.Run("show config"), "config apply "+file(t, kit.Routing)+" confirm "
	r.Run(trial + "1h")
	for _, commands := range []string{"set conntrack limit 9", trial + "1h", "config save " + file(t, "")} {
		wantError(t, r, commands, "revision 2 awaits")
	}
	if r.Run("config rollback"); r.Run("show config") != first {
		t.Error("it has not gone back")
	}
	r.Run(trial + "1h")
	r.Run("config confirm")
	r.Run("config rollback")

	r.Run(trial + "1ms")
	for deadline := time.Now().Add(time.Minute); r.Latest().Number < 7 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	if wantError(t, r, "config confirm", "nothing awaits"); r.Run("show config") != first {
		t.Error("it has not been undone")
	}
	wantError(t, r, "config rollback", "has been undone already")
}

func TestSaveKeepsTheOldFileItsModeAndItsLink(t *testing.T) {
	r, path := kit.New(t, gateway, kit.Options{}), file(t, "# notes\n")
	r.StartupFile = filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(path, r.StartupFile); err != nil {
		t.Fatal(err)
	}
	r.Run("config save")
	for name, want := range map[string]string{path: r.Run("show config"), path + ".previous": "# notes\n"} {
		info, _ := os.Stat(name)
		if got, err := os.ReadFile(name); string(got) != want || info.Mode() != 0o640 {
			t.Errorf("%s has %q, %v", name, got, err)
		}
	}
	if diff := r.Run("config diff"); diff != "" {
		t.Error(diff)
	}
}
