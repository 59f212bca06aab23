package explain_test

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

type step struct{ Node, Outcome, Detail string }

type answer struct {
	Verdict, Reason, Out, Rule, Flow string
	Device                           string
	Source                           string `json:"nat_source"`
	Destination                      string `json:"nat_destination"`
	NewPort                          bool   `json:"new_port"`
	Path                             []string
}

func ask(t *testing.T, r *kit.Router, command string) (a answer) {
	t.Helper()
	out, err := r.JSON(command)
	if err = cmp.Or(err, json.Unmarshal([]byte(out), &a)); err != nil {
		t.Fatal(command, ": ", err)
	}
	return a
}

const gateway = kit.Routing + `set interface nat44 in lan out wan
nat44 add interface address wan
nat44 add static mapping tcp local 10.0.0.5 443 external 198.18.0.1 443
firewall add permit from wan proto tcp dport 443 name web
firewall add permit from lan name outbound
`

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func anyConfig(random *rand.Rand) string {
	config := kit.Routing + "ip route add 0.0.0.0/0 via 198.18.0.3 wan\nip route add 192.0.2.0/25 via drop\n" +
		"firewall default local " + oneOf(random, "permit", "deny") + "\nfirewall default forward " + oneOf(random, "permit", "deny") + "\n"
	if random.IntN(3) > 0 {
		config += "set interface nat44 in lan out wan\nnat44 add static mapping tcp local 10.0.0.5 80 external 198.18.0.1 80\n" +
			oneOf(random, "nat44 add interface address wan\n", "nat44 add address 198.19.0.1 - 198.19.0.4\n")
	}
	for i := range random.IntN(6) {
		config += fmt.Sprintln("firewall add", oneOf(random, "permit", "permit", "deny", "reject"), oneOf(random, "", "from lan", "from wan", "to local"),
			oneOf(random, "", "proto tcp", "proto udp dport 53", "proto icmp", "src 10.0.0.6"), oneOf(random, "", "", "stateless"), "name", fmt.Sprint("r", i))
	}
	return config
}

// talk is a conversation, whose packets follow from how far it has come.
type talk struct {
	proto, in string
	packets.IP
	reply   *talk  // once a packet of it has got through
	opener  **talk // the direction whose SYN made the flow
	answers bool
}

func anyTalk(random *rand.Rand) *talk {
	inside, outside := []string{"10.0.0.5", "10.0.0.6"}, []string{"203.0.113.9", "192.0.2.1", "192.0.2.200"}
	ours := []string{"10.0.0.1", "198.18.0.1"}
	if random.IntN(4) == 0 {
		inside, outside, ours = []string{"[2001:db8:1::5]"}, []string{"[2001:db8:9::9]"}, []string{"[2001:db8:1::1]"}
	}
	in, src, dst := "lan", oneOf(random, inside...), oneOf(random, slices.Concat(outside, outside, ours)...)
	if random.IntN(3) == 0 {
		in, src, dst = "wan", oneOf(random, outside...), oneOf(random, slices.Concat(inside, ours, ours)...)
	}
	proto, port := oneOf(random, "tcp", "udp", "icmp"), 200+random.IntN(3)
	if proto == "tcp" { // every connection is new
		port = 1024 + random.IntN(60000)
	}
	return &talk{proto: proto, in: in, opener: new(*talk), IP: packets.Between(fmt.Sprint(src, ":", port), fmt.Sprint(dst, ":", oneOf(random, 53, 80)))}
}

func (k *talk) frame(state string) []byte {
	switch {
	case k.proto == "udp":
		return k.UDP(nil)
	case k.proto == "icmp":
		return k.Echo(uint8(k.Src.Port()))
	case state == "" || state == "syn-sent" && *k.opener == k:
		*k.opener = k
		return k.TCP(packets.Segment{Flags: "S", Seq: 100, Window: 9000})
	case strings.HasPrefix(state, "syn-") && *k.opener != k:
		return k.TCP(packets.Segment{Flags: "SA", Seq: 100, Ack: 101, Window: 9000})
	}
	return k.TCP(packets.Segment{Flags: "A", Seq: 101, Ack: 101, Window: 9000})
}

func endsOf(t *testing.T, sent kit.Frame) packets.IP {
	t.Helper()
	p := kit.Only(t, []kit.Frame{sent}, sent.Interface)
	return packets.IP{Src: netip.AddrPortFrom(p.Src, binary.BigEndian.Uint16(p.Payload)), Dst: netip.AddrPortFrom(p.Dst, binary.BigEndian.Uint16(p.Payload[2:]))}
}

// passed notes that a packet has left, as the frame.
func (k *talk) passed(t *testing.T, sent kit.Frame) (left packets.IP) {
	t.Helper()
	left = endsOf(t, sent)
	if k.reply == nil && !k.answers && k.proto != "icmp" {
		k.reply = &talk{proto: k.proto, in: sent.Interface, opener: k.opener, answers: true, IP: left.Reversed()}
	}
	return left
}

func TestExplainAgreesWithTheRealPacket(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(16) {
		random := rand.New(rand.NewPCG(seed, 7))
		config := anyConfig(random)
		r, talks := kit.New(t, config+"set conntrack limit 1000", kit.Options{Workers: 1 + random.IntN(2)}), []*talk{}
		for range 40 {
			k := anyTalk(random)
			if len(talks) > 0 && random.IntN(3) > 0 {
				k = oneOf(random, talks...)
			}
			before := k.reply
			if fault := agree(t, r, k, seen); fault != "" {
				t.Fatalf("seed %d: %s\n%s\n%s", seed, fault, r.Run("show trace"), config)
			} else if k.reply != before {
				talks = append(talks, k, k.reply)
			}
		}
	}
	for _, kind := range []string{"forward", "local", "drop", "new port", "known port", "established", "replied"} {
		if seen[kind] == 0 {
			t.Errorf("no packet was of the kind %q: %v", kind, seen)
		}
	}
}

// agree explains a packet, sends it, and says how the two differ.
func agree(t *testing.T, r *kit.Router, k *talk, seen map[string]int) string {
	t.Helper()
	question := fmt.Sprint("explain from ", k.in, " ", k.proto, " ", k.Src, " ", k.Dst)
	said := ask(t, r, question)
	r.Run("trace add ethernet-input 1")
	sent := r.Send(k.in, k.frame(said.Flow))
	actual := answer{Verdict: "forward", Flow: said.Flow, NewPort: said.NewPort, Destination: said.Destination, Source: said.Source}
	for _, s := range kit.Rows[struct{ Steps []step }](r, "show trace")[0].Steps {
		if s.Node == "firewall" && s.Outcome == "conntrack" { // the flow was judged again, which explain leaves out
			for last := ""; last != "conntrack"; actual.Path = actual.Path[:len(actual.Path)-1] {
				last = actual.Path[len(actual.Path)-1]
			}
			continue
		}
		actual.Path = append(actual.Path, s.Node)
		if rule, ok := strings.CutPrefix(s.Detail, "rule "); ok {
			actual.Rule = rule
		}
		if reason, dropped := strings.CutPrefix(s.Outcome, "drop: "); strings.HasSuffix(s.Node, "-local") {
			actual.Verdict = "local"
			break
		} else if dropped {
			actual.Verdict, actual.Reason = "drop", reason
		}
	}
	if actual.Verdict == "forward" {
		left := k.passed(t, sent[0])
		actual.Out, actual.Source, actual.Destination = sent[0].Interface, changed(k, k.Src, left.Src, said.NewPort), changed(k, k.Dst, left.Dst, false)
		if k.proto == "icmp" { // its identifier is not decoded as a port
			said.Source, _, _ = strings.Cut(said.Source, ":")
		}
		if said.Source != "" {
			seen[map[bool]string{true: "new port", false: "known port"}[said.NewPort]]++
		}
	}
	seen[said.Verdict]++
	seen[said.Flow]++
	if a, b := fmt.Sprintf("%+v", said), fmt.Sprintf("%+v", actual); a != b {
		return fmt.Sprintf("%s says\n%s, but it was\n%s", question, a, b)
	}
	return ""
}

func changed(k *talk, before, after netip.AddrPort, newPort bool) string {
	switch {
	case before.Addr() == after.Addr() && (before == after || k.proto == "icmp"):
		return ""
	case newPort || k.proto == "icmp":
		return after.Addr().String()
	}
	return after.String()
}

func TestExplainChangesNothing(t *testing.T) {
	r := kit.New(t, gateway+"set nat44 port-block size 64\ntrace add 5", kit.Options{Workers: 2, Wired: true, StateDir: t.TempDir()})
	const all = "show flows\nshow runtime\nshow errors\nshow interface\nshow firewall\nshow packets\nshow ip neighbors\nshow nat44 subscribers\nshow trace\nconfig history"
	before := r.Run(all)
	if a := ask(t, r, "explain from lan udp 10.0.0.7 203.0.113.9:53"); a.Verdict != "forward" || !a.NewPort || a.Path[len(a.Path)-1] != "neighbor-resolve" {
		t.Errorf("got %+v", a)
	}
	ask(t, r, "explain from wan tcp 203.0.113.9 198.18.0.1:22")
	if after := r.Run(all); after != before || len(r.Wait(0)) > 0 {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}

func TestExplainAgainstACandidateKnowsTheOpenFlows(t *testing.T) {
	r := kit.New(t, gateway, kit.Options{})
	left := endsOf(t, r.Send("lan", packets.Between("10.0.0.7:4000", "203.0.113.9:53").UDP(nil))[0])
	reply := fmt.Sprint(" from wan udp ", left.Dst, " ", left.Src)
	for config, want := range map[string]string{gateway + "ip route add 192.0.2.0/24 via drop": "forward", gateway + "firewall add deny proto udp before outbound": "drop"} {
		path := filepath.Join(t.TempDir(), "next.conf")
		if err := os.WriteFile(path, []byte(config), 0o644); err != nil {
			t.Fatal(err)
		}
		if a := ask(t, r, "config explain "+path+reply); a.Verdict != want {
			t.Errorf("got %+v, want %s, under\n%s", a, want, config)
		}
	}
	if a := ask(t, r, "explain"+reply); a.Verdict != "forward" || a.Destination != "10.0.0.7:4000" {
		t.Errorf("got %+v", a)
	}
}

func TestBadQuestionsAreRefused(t *testing.T) {
	r := kit.New(t, gateway, kit.Options{})
	for words, cause := range map[string]string{
		"moon tcp 10.0.0.5 10.0.0.6": "no interface moon", "lan tpc 10.0.0.5 10.0.0.6": "unknown protocol", "lan tcp 10.0.0.5:70000 10.0.0.6": "is not an end",
		"lan tcp 10.0.0.5 2001:db8::1": "one IP version", "lan udp 10.0.0.5 10.0.0.6 syn": "only TCP", "lan udp 10.0.0.5 10.0.0.6 ttl 300": "0 to 255",
	} {
		if _, err := r.Try("explain from " + words); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want an error with %q", words, err, cause)
		}
	}
}

func TestExplainKeepsTenantsApart(t *testing.T) {
	r := kit.New(t, gateway+kit.Tenant("red", 5)+"ip route add 0.0.0.0/0 table 5 via 198.18.0.2 wan\nset interface nat44 in red\nfirewall add permit from red", kit.Options{})
	r.Send("red", packets.Between("10.0.0.7:4000", "203.0.113.9:53").UDP(nil))
	for in, isNew := range map[string]bool{"red": false, "lan": true} {
		if a := ask(t, r, "explain from "+in+" udp 10.0.0.7:4000 203.0.113.9:53"); a.Verdict != "forward" || a.NewPort != isNew || (a.Flow == "") != isNew {
			t.Errorf("from %s: %+v", in, a)
		}
	}
}
