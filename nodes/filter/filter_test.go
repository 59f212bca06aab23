package filter_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/gopacket/layers"

	"weft/dataplane/control"
	"weft/nodes/filter"
	"weft/test/kit"
	"weft/test/needs"
	"weft/test/packets"
	"weft/vector"
)

func config(t kit.T) *control.Config { return kit.New(t, kit.Routing, kit.Options{}).Running().Config }

// load puts frames into a vector, as they come from interface 1.
func load(t *testing.T, frames [][]byte) (*vector.Vector, []vector.Row) {
	t.Helper()
	pool, err := vector.NewPrivatePool(vector.Size)
	if err != nil {
		t.Fatal(err)
	}
	var cache vector.Cache
	v, rows := &vector.Vector{}, []vector.Row{}
	cache.Attach(pool)
	v.Attach(pool)
	for r, frame := range frames {
		p, _ := cache.Alloc(len(frame))
		p.In = 1
		copy(pool.Bytes(p.Start, p.End), frame)
		v.Set(vector.Row(r), &p)
		rows = append(rows, vector.Row(r))
	}
	return v, rows
}

func picked(t *testing.T, c *control.Config, text string, v *vector.Vector, rows []vector.Row) []vector.Row {
	t.Helper()
	f, err := filter.ForPackets(c, strings.Fields(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return f.Selector()(v, rows)
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func anyFrame(random *rand.Rand) []byte {
	hosts := oneOf(random, []string{"10.0.0.5", "10.0.1.6", "192.0.2.7", "224.0.0.9"}, []string{"[2001:db8::5]", "[2001:db8:0:0:1::6]", "[ff02::1]"})
	end := func() string { return fmt.Sprint(oneOf(random, hosts...), ":", oneOf(random, 53, 80, 1500, 40000)) }
	between := packets.Between(end(), end())
	frame := oneOf(random, between.UDP(make([]byte, random.IntN(200))), between.Echo(1), between.EchoReply(1),
		between.TCP(packets.Segment{Flags: oneOf(random, "S", "SA", "A", "R")}),
		packets.HostAt("10.0.0.5", "02:00:00:00:00:09").Ask(packets.Between("192.0.2.7", "192.0.2.7").Dst.Addr()))
	if frame[12] == 8 && frame[13] == 0 && random.IntN(6) == 0 {
		return packets.AsFragment(frame, oneOf(random, 0, 64), true)
	}
	return frame
}

func anyFilter(random *rand.Rand, depth int) string {
	if depth > 0 {
		a, b := anyFilter(random, depth-1), anyFilter(random, random.IntN(depth))
		return oneOf(random, a+" and "+b, a+" or "+b, a+" || "+b, "not ("+a+")", "not "+a, a+" && ("+b+")")
	}
	side := oneOf(random, "", "src ", "dst ")
	return oneOf(random, "tcp", "udp", "icmp", "icmp6", "ip", "ip6", "arp", "ip proto 17", "less 100", "greater 62", "ip multicast", "ip6 multicast",
		side+"host 10.0.0.5", side+"host 2001:db8::5", side+"net 10.0.0.0/23", side+"net 2001:db8:0:0:1::/80", "src 192.0.2.7", "ip host 10.0.0.5",
		side+"port 53", "tcp "+side+"port 80", "udp "+side+"portrange 1000-2000", "port (53 or 80)", "(host 10.0.1.6 or 192.0.2.7)",
		"broadcast", "ether multicast", "ether src 02:00:00:00:00:09", "ether proto 0x86dd", "ether[12:2] >= 0x806",
		"(ip and tcp[tcpflags] & (tcp-syn|tcp-ack) == tcp-syn)", "(ip and tcp[13] & 4 != 0)", "icmp[icmptype] = icmp-echo", "ip[2:2] > 100")
}

func TestFiltersPickWhatTcpdumpDoes(t *testing.T) {
	needs.Programs(t, "tcpdump")
	random, c := rand.New(rand.NewPCG(7, 7)), config(t)
	var frames [][]byte
	var timed []packets.Timed
	for r := range vector.Size {
		frames = append(frames, anyFrame(random))
		timed = append(timed, packets.Timed{At: time.Unix(1000+int64(r), 0), Frame: frames[r]})
	}
	path := filepath.Join(t.TempDir(), "frames.pcap")
	if err := os.WriteFile(path, packets.Capture(timed...), 0o644); err != nil {
		t.Fatal(err)
	}
	seconds := func(text string) (found []int) {
		out, err := exec.Command("tcpdump", "-Z", "root", "-O", "-qntt", "-r", path, text).Output()
		if err != nil {
			t.Fatalf("tcpdump %q: %v", text, err)
		}
		for line := range strings.Lines(string(out)) {
			var second int
			if _, err := fmt.Sscanf(line, "%d.", &second); err == nil {
				found = append(found, second)
			}
		}
		return found
	}
	v, rows := load(t, frames)
	first, telling := seconds("")[0], 0
	for range 300 {
		text := anyFilter(random, random.IntN(4))
		var want []vector.Row
		for _, second := range seconds(text) {
			want = append(want, vector.Row(second-first))
		}
		if got := picked(t, c, text, v, rows); !slices.Equal(got, want) {
			t.Fatalf("%s picks\n%v, and in tcpdump\n%v", text, got, want)
		} else if len(got) > 0 && len(got) < len(rows) {
			telling++
		}
	}
	if telling < 200 {
		t.Errorf("only %d filters told packets apart", telling)
	}
}

func TestFiltersLookPastTagsAndExtensionHeaders(t *testing.T) {
	dns := packets.Between("[2001:db8::5]:9", "[2001:db8::6]:53").UDP(nil)
	v, rows := load(t, [][]byte{
		dns, packets.Tagged(dns, layers.EthernetTypeDot1Q), packets.Extended(dns, layers.IPProtocolIPv6Destination, 1, 4, 0, 0, 0, 0), dns[:56],
	})
	for text, want := range map[string][]vector.Row{
		"UDP DPORT 53": {0, 1, 2}, "vlan and port domain": {1}, "not vlan udp[2:2] = 53": {0, 2}, "from lan": rows, "from wan": {}, "proto udp": rows,
	} {
		if got := picked(t, config(t), text, v, rows); !slices.Equal(got, want) {
			t.Errorf("%s picks %v, want %v", text, got, want)
		}
	}
}

func TestAFilterAndItsOppositePartDamagedFrames(t *testing.T) {
	random, c := rand.New(rand.NewPCG(1, 2)), config(t)
	var frames [][]byte
	for range vector.Size {
		frame := packets.Damaged(random, anyFrame(random))
		frames = append(frames, frame[:len(frame)-random.IntN(2)*random.IntN(len(frame)+1)])
	}
	v, rows := load(t, frames)
	for range 200 {
		text := anyFilter(random, 2)
		if both := slices.Concat(picked(t, c, text, v, rows), picked(t, c, "not ("+text+")", v, rows)); !slices.Equal(slices.Sorted(slices.Values(both)), rows) {
			t.Fatalf("%s and its opposite pick %v", text, both)
		}
	}
}

func TestBadFiltersNameTheirFault(t *testing.T) {
	c := config(t)
	for text, cause := range map[string]string{
		"hots 10.0.0.1": "hots is not a condition", "host": "ends where", "host example.com": "example.com is not", "(tcp": ") is missing",
		"tcp)": "no ( before", "port 70000": "65535", "net 10.0.0.1/8": "bits set", "tcp and": "ends where", "from moon": "no interface moon",
		"state established": "about flows", "tcp[13]": "compared", "host 10.0.0.1 10.0.0.2": "not a condition", "ether": "goes on with",
		"ip[0:9] = 1": "0 to 4", strings.Repeat("(", 2000): "at most 1000",
	} {
		if _, err := filter.ForPackets(c, strings.Fields(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.40s: got %v, want an error with %q", text, err, cause)
		}
	}
	for _, text := range []string{"vlan", "tcp[0] = 1", "state happy"} {
		if _, err := filter.ForFlows(c, strings.Fields(text)); err == nil {
			t.Errorf("%s is taken for flows", text)
		}
	}
}
