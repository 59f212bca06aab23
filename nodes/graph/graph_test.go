package graph_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/test/kit"
	"weft/test/packets"
	"weft/vector"
)

const tap = "create interface pcap name tap\nset interface state tap up\n"

// exchange sends a datagram out and its answer back, and counts what leaves by each interface.
func exchange(r *kit.Router) string {
	p, sent := packets.Between("10.0.0.5:1000", "203.0.113.9:53"), map[string]int{}
	for _, f := range append(r.Send("lan", p.UDP(nil)), r.Send("wan", p.Reversed().UDP(nil))...) {
		sent[f.Interface]++
	}
	return strings.TrimPrefix(fmt.Sprint(sent), "map")
}

func TestEdits(t *testing.T) {
	const copier, plain = "graph add m mirror tap\n", "[lan:1 wan:1]"
	for edits, want := range map[string]string{
		copier: plain,
		copier + "graph insert m before ip4-lookup":                                             "[lan:1 tap:2 wan:1]",
		copier + "graph insert m before conntrack":                                              "[lan:1 tap:2 wan:1]",
		copier + "graph insert m before ip4-input on wan":                                       "[lan:1 tap:1 wan:1]",
		copier + "graph insert m before firewall on wan\ngraph insert m before firewall on lan": "[lan:1 tap:2 wan:1]",
		copier + "graph insert m before ip4-lookup from tcp":                                    plain,
		copier + "graph insert m before ip4-lookup\ngraph remove m":                             plain,
		copier + "graph insert m before ip4-lookup\ngraph reset m":                              plain,
		copier + "graph insert m before ip4-lookup\ngraph change m mirror lan":                  "[lan:3 wan:1]",
		copier + "graph insert m before lan-output\ngraph change m mirror lan":                  "[lan:2 wan:1]",
		copier + "graph replace lan-output with m":                                              "[tap:1 wan:1]",
		copier + "graph rewire conntrack from udp to m\ngraph rewire m to udp":                  "[lan:1 tap:2 wan:1]",
		"graph replace lan-output with tap-output":                                              "[tap:1 wan:1]",
		"graph rewire ip4-rewrite from lan-output to drop":                                      "[wan:1]",
		"graph remove firewall":                                                                 "[]",
		"graph remove firewall\ngraph reset firewall":                                           plain,
		`graph group twice add mirror $to
		 graph group twice add mirror ${to}
		 graph group both add twice to=$first
		 graph group both add count
		 graph add a both first=tap
		 graph add b twice to=lan
		 graph fault b pass
		 graph insert a before ip4-rewrite on lan
		 graph insert b before a`: "[lan:3 tap:2 wan:1]",
	} {
		for workers := 1; workers <= 2; workers++ {
			r := kit.New(t, kit.Routing+tap+"firewall add permit from lan\n", kit.Options{Workers: workers})
			before := r.Run("show config")
			if r.Run(edits); exchange(r) != want {
				t.Errorf("%s\ngives %s, want %s", edits, exchange(r), want)
			}
			again := kit.New(t, r.Run("show config"), kit.Options{})
			if exchange(again) != want || again.Run("show config") != r.Run("show config") {
				t.Errorf("%s\nis shown as\n%s", edits, r.Run("show config"))
			}
			if r.Run("config rollback"); exchange(r) != plain || r.Run("show config") != before {
				t.Errorf("%s\nis not rolled back", edits)
			}
		}
	}
}

func TestBadEditsChangeNothing(t *testing.T) {
	r := kit.New(t, kit.Routing+tap+"firewall add permit from lan name out\ngraph add c count\ngraph group g add mirror $to", kit.Options{})
	before := r.Run("show config\nshow graph")
	for edits, want := range map[string]string{
		"graph add c count":                                    "test:1: there is already a node c",
		"graph add firewall count":                             "another node of this name",
		"graph add x nonsense":                                 "no type or group nonsense",
		"graph add x count 5":                                  `unexpected "5"`,
		"graph add x mirror eth9":                              "test:1: node x: it mirrors to eth9, and there is no",
		"graph add x g":                                        "needs to=VALUE",
		"graph add x g to=tap by=1":                            "no parameter by",
		`graph add x g "to=tap tap"`:                           "member 1 of group g",
		"graph group g add g to=$to\ngraph add x g to=tap":     "nested more than 8 deep",
		"graph group count add g":                              "cannot name a group",
		"graph add x g to=tap\ngraph group g del":              "no type or group g",
		"graph add x g to=tap\ndelete interface tap":           "there is no interface tap",
		"graph insert firewall before udp":                     "no node firewall has been added",
		"graph insert c before nowhere\nset conntrack limit 9": "test:1: graph insert c before nowhere: there is no node nowhere",
		"graph insert c before pcap-input":                     "no edit can name it",
		"graph insert c before udp from tcp":                   "leads from tcp to udp",
		"graph insert c before udp\ngraph insert c before tcp": "stands in one place",
		"graph insert c before firewall\nfirewall del out\nfirewall default forward permit": "there is no node firewall",
		"graph rewire udp to tcp":                                      "no onward edge",
		"graph rewire ip4-input from conntrack to drop":                "that can be edited",
		"graph rewire conntrack from tcp to ip4-lookup":                "packets from conntrack would skip",
		"graph replace conntrack with c\ngraph rewire c to ip4-lookup": "would skip nodes that ip4-lookup depends on",
		"graph replace udp with pcap-input":                            "no edit can name it",
		"graph replace udp with c\ngraph remove c":                     "`graph replace udp with c` needs c",
		"graph remove pcap-input":                                      "no edit can name it",
		"graph reset c":                                                "no edit is about c",
		"graph revive c":                                               "has been taken out",
	} {
		if _, err := r.Try(edits); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s\ngives %v, want %s", edits, err, want)
		}
		if r.Run("show config\nshow graph") != before {
			t.Fatalf("%s\nhas changed the router", edits)
		}
	}
}

// The firewall would judge its packets by what was found for others.
func TestSlowNodeCannotPartTheFirewallFromItsFlows(t *testing.T) {
	slow := control.NodeType{Syntax: "slow", Make: func(*control.Build, *command.Args) (dataplane.Spec, error) {
		return dataplane.Spec{Slow: dataplane.DropAndCount, Holds: 8, Edges: []dataplane.Target{dataplane.Onward()},
			New: func(*dataplane.Setup) (dataplane.Node, error) {
				return dataplane.Node{Work: func(*vector.Packet, []byte) dataplane.Edge { return 0 }}, nil
			}}, nil
	}}
	for next, refused := range map[string]bool{"conntrack": false, "udp": true, "ip4-lookup": true, "firewall": true, "ip4-rewrite": false} {
		r := kit.New(t, kit.Routing+"firewall add permit from lan\ngraph add s slow", kit.Options{Features: []control.Feature{{Name: "Slow", Nodes: []control.NodeType{slow}}}})
		if _, err := r.Try("graph insert s before " + next); strings.Contains(fmt.Sprint(err), "s queues packets") != refused || exchange(r) != "[lan:1 wan:1]" {
			t.Errorf("before %s: %v, and %s", next, err, exchange(r))
		}
	}
}

func TestEditsGoWithTheirInterface(t *testing.T) {
	r := kit.New(t, kit.Routing+tap+"graph add c count\ngraph insert c before ip4-input on tap", kit.Options{})
	if r.Run("delete interface tap"); strings.Contains(r.Run("show config"), "insert") {
		t.Error(r.Run("show config"))
	}
}

func TestEditedCycleIsBounded(t *testing.T) {
	r := kit.New(t, kit.Routing+"graph add c count\ngraph replace ip4-input with c\ngraph rewire c to ethernet-input", kit.Options{})
	if got, drops := exchange(r), r.Drops(); got != "[]" || !maps.Equal(drops, map[string]uint64{"too many hops in the graph": 2}) {
		t.Errorf("sent %s, and dropped %v", got, drops)
	}
}
