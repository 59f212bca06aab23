package firewall_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"weft/dataplane/control"
	"weft/nodes/firewall"
	"weft/test/kit"
)

func TestBadCommandsChangeNothing(t *testing.T) {
	r := kit.New(t, threeLegs+"firewall set add hosts ::1\nfirewall set add web 80\nfirewall add permit from dmz src set hosts name r", kit.Options{})
	before := r.Run("show config")
	for command, cause := range map[string]string{
		"firewall add permit proto tcp dprot 22":                      "dprot",
		"firewall add permit dport 22 dport 23":                       "dport",
		"firewall add permit dport 65536":                             "65535",
		"firewall add permit dport 9-8":                               "backwards",
		"firewall add permit from nowhere":                            "nowhere",
		"firewall add permit from local":                              "local",
		"firewall add permit proto 256":                               "unknown protocol",
		"firewall add permit proto icmp dport 1":                      "has no ports",
		"firewall add permit proto gre sport set web":                 "has no ports",
		"firewall add permit proto 44":                                "extension header",
		"firewall add permit proto icmp6 src 10.0.0.0/8":              "IPv4",
		"firewall add permit src 10.0.0.1/8":                          "bits set",
		"firewall add permit src 10.0.0.0/8 dst ::/0":                 "different IP versions",
		"firewall add permit src set none":                            "no set none",
		"firewall add permit src set web":                             "holds ports",
		"firewall add permit dport set hosts":                         "holds addresses",
		"firewall add permit name r":                                  "already a rule r",
		"firewall add permit before none":                             "no rule none",
		"firewall add permit source-rate 0":                           "from 1 to",
		"firewall add permit source-rate 5 stateless":                 "stateful permit",
		"firewall add deny proto tcp synproxy":                        "stateful permit",
		"firewall add permit synproxy":                                "proto tcp",
		"firewall add permit proto tcp to local synproxy":             "other than the router",
		"firewall add deny to local":                                  "test:1: the local rules only deny",
		"firewall del r\nfirewall add reject to local":                "test:2: the local rules only deny",
		"firewall del r\nfirewall del r":                              "no rule r",
		"firewall default forward reject":                             "reject",
		"delete interface dmz":                                        "rule r uses interface dmz",
		"firewall add permit to wan name new\ndelete interface wan":   "rule new uses interface wan",
		"firewall set destroy hosts":                                  "rule r uses set hosts",
		"firewall add permit sport set web\nfirewall set destroy web": "uses set web",
	} {
		if _, err := r.Try(command); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gave %v, want an error with %q", command, err, cause)
		}
		if after := r.Run("show config"); after != before {
			t.Fatalf("%q changed the configuration to\n%s", command, after)
		}
	}
	r.Run("firewall del r\ndelete interface dmz\nfirewall set destroy hosts")
}

func TestRulesThatOnlyDenyNeedADefault(t *testing.T) {
	r := kit.New(t, threeLegs, kit.Options{})
	for rules, refused := range map[string]bool{
		"firewall add deny":                                  true,
		"firewall add reject stateless":                      true,
		"firewall add deny\nfirewall add permit to local":    true,
		"firewall add deny\nfirewall default local permit":   true,
		"firewall add deny\nfirewall add permit":             false,
		"firewall add deny\nfirewall default forward permit": false,
	} {
		if _, err := r.Candidate(control.Script{Text: strings.NewReader(rules)}); (err != nil) != refused {
			t.Errorf("%q gave %v", rules, err)
		}
	}
}

func names(r *kit.Router) (all []string) {
	for _, row := range kit.Rows[ruleRow](r, "show firewall") {
		all = append(all, row.Name)
	}
	return all[:len(all)-2] // the defaults come last
}

func TestNamesAreStable(t *testing.T) {
	r := kit.New(t, threeLegs, kit.Options{})
	r.Run("firewall add permit\nfirewall add permit\nfirewall add deny")
	first := names(r)
	if other := names(kit.New(t, threeLegs+"firewall add deny\nfirewall add permit", kit.Options{})); other[0] != first[2] || other[1] != first[0] || first[1] != first[0]+"-2" {
		t.Fatalf("the rules are %v, and in another order %v", first, other)
	}
	named := strings.NewReplacer("P", first[0], "D", first[2])
	for _, step := range [][2]string{
		{"firewall del P", "P-2 D"},
		{"firewall add deny before P-2", "D-2 P-2 D"},
		{"firewall del D\nfirewall add deny name a\nfirewall add deny name b before a\nfirewall del D-2", "P-2 b a"},
		{"firewall del a\nfirewall add deny name a before P-2", "a P-2 b"},
	} {
		if r.Run(named.Replace(step[0])); strings.Join(names(r), " ") != named.Replace(step[1]) {
			t.Fatalf("after %q the rules are %v, want %s", step[0], names(r), step[1])
		}
	}
}

func TestShowConfigLoadsAgain(t *testing.T) {
	const rules = `firewall default forward permit
firewall default local deny
firewall add permit from lan to wan proto tcp src 10.0.0.0/24 dst 192.0.2.1/32 sport 1024-65535 dport 443 source-rate 7 synproxy log name web
firewall add deny src set hosts dst set hosts sport set web dport set web stateless name log
firewall add reject to local proto 253 dst 2001:db8::/127 name rule-9
firewall add permit proto icmp6 name before
firewall add permit dport 0 name zero
firewall add deny name all
`
	printed := kit.New(t, threeLegs+"firewall set create hosts addresses\nfirewall set add web 80\n"+rules, kit.Options{}).Run("show config")
	if !strings.Contains(printed, rules) {
		t.Errorf("the configuration is\n%s", printed)
	}
	if again := kit.New(t, printed, kit.Options{}).Run("show config"); again != printed {
		t.Errorf("loaded again, it is\n%s", again)
	}
}

// Were an edit to search or shift the list, this would run for minutes.
func TestTheLongestList(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	var adds, deletes strings.Builder
	want := make([]string, firewall.MaxRules)
	for i := range firewall.MaxRules - 1 {
		want[i] = fmt.Sprint("r", i)
		fmt.Fprintf(&adds, "firewall add deny dst 11.%d.%d.%d name %s before out\n", i>>16, uint8(i>>8), uint8(i), want[i])
		fmt.Fprintln(&deletes, "firewall del", want[i])
	}
	want[len(want)-1] = "out"
	g := &gateway{Router: kit.New(t, threeLegs+outbound+adds.String(), kit.Options{}), t: t}
	if !slices.Equal(names(g.Router), want) {
		t.Error("the rules are out of order")
	}
	if _, err := g.Try("firewall add deny"); err == nil || !strings.Contains(err.Error(), "at most") {
		t.Errorf("one more rule gave %v", err)
	}
	listed := between("10.0.0.5", 1, "11.3.0.0", 1).UDP(nil)
	g.want(denied, "lan", listed)
	g.Run(deletes.String())
	g.want("wan", "lan", listed)
}
