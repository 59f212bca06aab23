package stream_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"weft/test/kit"
	"weft/test/packets"
)

func TestTalkersGoToAFileAndToAnotherStream(t *testing.T) {
	path := filepath.Join(t.TempDir(), "talkers.jsonl")
	r := kit.New(t, kit.Routing+"stream add talkers from packets by src window tumbling 10s count sum bytes to jsonl "+path+
		"\nstream add busiest from talkers by src/24 window tumbling 20s max count sum sum_bytes distinct src", kit.Options{Workers: 2})
	r.Send("lan", udp("10.0.0.2:1", "198.18.0.9:53", 100), udp("10.0.0.3:1", "198.18.0.9:53", 50), udp("[2001:db8:1::2]:1", "[2001:db8:2::9]:53", 70))
	r.ReceiveOn(1)
	r.Send("lan", udp("10.0.0.2:2", "198.18.0.9:53", 200))
	want(t, shown(r, "show stream talkers open", "src count"), "10.0.0.2 2", "10.0.0.3 1", "2001:db8:1::2 1")
	r.Wait(10 * time.Second)
	want(t, written(t, path, "src")) // the lateness has yet to pass
	r.Send("lan", udp("10.0.0.2:2", "198.18.0.9:53", 60))
	r.Wait(11 * time.Second)
	want(t, written(t, path, "start end src count sum_bytes incomplete"),
		"13:20 13:30 10.0.0.2 2 300", "13:20 13:30 10.0.0.3 1 50", "13:20 13:30 2001:db8:1::2 1 70", "13:30 13:40 10.0.0.2 1 60")
	want(t, shown(r, "show stream busiest", "start end src max_count sum_sum_bytes distinct_src"),
		"13:20 13:40 10.0.0.0/24 2 410 2", "13:20 13:40 2001:db8:1::/64 1 70 1")
}

func syn(src, dst string) []byte { return packets.Between(src, dst).TCP(packets.Segment{Flags: "S"}) }

func TestFlowsDropsAndTheNAT(t *testing.T) {
	for workers := 1; workers <= 2; workers++ {
		r := kit.New(t, kit.Routing+`firewall add deny from lan proto tcp dport 23 name telnet
			firewall add permit from lan to wan name out
			set interface nat44 in lan out wan
			nat44 add address 192.0.2.1
			stream add starts from flows
			stream add refused from flows where verdict = deny and tcp to wan by src window tumbling 1m distinct dst
			stream add ends from flow-ends where udp
			stream add lost from drops by node reason in proto src window tumbling 1m count sum bytes
			stream add sessions from nat`, kit.Options{Workers: workers})
		r.Send("lan", syn("10.0.0.2:1000", "198.18.0.9:23"), syn("10.0.0.2:1000", "198.18.0.10:23"), udp("10.0.0.3:2000", "198.18.0.9:53", 100))
		r.Wait(2 * time.Second)
		r.Send("lan", udp("10.0.0.3:2000", "198.18.0.9:53", 50))
		r.Wait(15 * time.Minute)
		want(t, shown(r, "show stream starts", "time in out proto src dst dport verdict rule"),
			"13:20 lan wan tcp 10.0.0.2 198.18.0.9 23 deny telnet", "13:20 lan wan tcp 10.0.0.2 198.18.0.10 23 deny telnet",
			"13:20 lan wan udp 10.0.0.3 198.18.0.9 53 permit out")
		want(t, shown(r, "show stream refused", "src distinct_dst"), "10.0.0.2 2")
		want(t, shown(r, "show stream ends", "src first last duration_ms packets bytes reply_packets ending"), "10.0.0.3 13:20 13:22 2000 2 150 0 idle")
		want(t, shown(r, "show stream lost", "node in proto src count sum_bytes"), "firewall lan tcp 10.0.0.2 2 80")
		want(t, shown(r, "show stream sessions", "event src outside"), "session-created 10.0.0.3 192.0.2.1", "session-deleted 10.0.0.3 192.0.2.1")
		want(t, shown(r, "show streams", "late lost"), "0 0", "0 0", "0 0", "0 0", "0 0")
		r.Run("stream del lost")
		r.Send("lan", syn("10.0.0.2:1000", "198.18.0.9:23"))
	}
}

func TestMonitorsAndPlainRoutersCountToo(t *testing.T) {
	for _, mode := range []string{"", "set interface mode lan monitor\n"} {
		r := kit.New(t, kit.Routing+mode+`stream add p from packets where from lan by proto window session 1m until segment = fin,rst count
			stream add f from flows window tumbling 1s count
			stream add e from flow-ends window tumbling 1000h sum packets`, kit.Options{Workers: 2})
		for _, flags := range []string{"S", "A", "FA", "A"} {
			r.Send("lan", packets.Between("10.0.0.2:1000", "198.18.0.9:80").TCP(packets.Segment{Flags: flags}))
			r.Wait(time.Second)
		}
		r.Wait(2 * time.Minute)
		r.Run("clear flows")
		want(t, shown(r, "show stream p", "start end count"), "13:20 13:22.000000001 3", "13:23 14:23 1")
		want(t, shown(r, "show stream f", "count"), "1")
		want(t, shown(r, "show stream e open", "sum_packets"), "4")
	}
}

func TestPastTheLimitRowsSaySo(t *testing.T) {
	r := kit.New(t, kit.Routing+`stream add s from packets by sport window tumbling 10s count limit 2
		stream add total from s window tumbling 10s sum count`, kit.Options{})
	for _, port := range []string{"1", "2", "3"} {
		r.Send("lan", udp("10.0.0.2:"+port, "198.18.0.9:53", 100))
	}
	r.Wait(15 * time.Second)
	r.Send("lan", udp("10.0.0.2:1", "198.18.0.9:53", 100))
	r.Wait(10 * time.Second)
	want(t, shown(r, "show stream s", "count incomplete"), "1 true", "1 true", "1")
	want(t, shown(r, "show stream total", "sum_count incomplete"), "2 true", "1")
	want(t, shown(r, "show streams", "events lost"), "4 1", "3 0")
}

func TestALossMarksReadersThatGetNoRowOfIt(t *testing.T) {
	r := kit.New(t, kit.Routing+`stream add s from packets by sport window tumbling 10s count having count > 1 limit 2
		stream add total from s window tumbling 20s sum count`, kit.Options{})
	from := func(port string) []byte { return udp("10.0.0.2:"+port, "198.18.0.9:53", 100) }
	r.Send("lan", from("1"), from("2"))
	r.Run("show stream s open")
	r.Send("lan", from("3"), from("3"))
	for range 2 {
		r.Wait(12 * time.Second)
		r.Send("lan", from("1"), from("1"))
	}
	r.Wait(time.Minute)
	want(t, shown(r, "show stream total", "sum_count incomplete"), "2 true", "2")
}

func TestManyDistinctValuesAreEstimatedWithTheirError(t *testing.T) {
	r := kit.New(t, kit.Routing+"stream add s from packets by src window hopping 2s every 1s distinct dport count", kit.Options{})
	for i, ports := range []int{1024, 1025, 6000, 30000} {
		var frames [][]byte
		for port := range ports {
			frames = append(frames, udp(fmt.Sprintf("10.0.0.%d:1", 2+i), fmt.Sprint("198.18.0.9:", port), 28))
		}
		r.Send("lan", frames...)
	}
	r.Wait(5 * time.Second)
	rows := kit.Rows[struct {
		Count    float64
		Distinct float64 `json:"distinct_dport"`
		Error    float64 `json:"distinct_dport_error"`
	}](r, "show stream s")
	for _, s := range rows {
		if (s.Error == 0) != (s.Count == 1024) || math.Abs(s.Distinct-s.Count) > 3*s.Error || s.Error > s.Count/50 {
			t.Errorf("%+v", s)
		}
	}
	if len(rows) != 8 {
		t.Errorf("got %+v", rows)
	}
}

func TestChangesKeepWindowsOrCloseThemEarly(t *testing.T) {
	dir := t.TempDir()
	const add = "stream add s from packets where from lan by src window tumbling 1h count to csv "
	r := kit.New(t, kit.Routing+add+dir+"/a.csv", kit.Options{})
	frame := udp("10.0.0.2:1", "198.18.0.9:53", 100)
	r.Send("lan", frame)
	r.Run("stream del s\n" + add + dir + "/b.csv")
	r.Run("explain from lan udp 10.0.0.2:1 198.18.0.9:53")
	if _, err := r.Try("stream add t from packets to csv " + dir + "/c.csv\ndelete interface lan"); err == nil || !strings.Contains(err.Error(), "stream s") {
		t.Errorf("deleting the interface gave %v", err)
	}
	r.Send("lan", frame)
	config := r.Run("show config")
	r.Run("stream del s")
	const header = "start,end,src,count,revision,incomplete\n"
	want(t, []string{read(t, dir+"/a.csv"), read(t, dir+"/b.csv")}, header, header+"2023-11-14T22:00:00Z,2023-11-14T23:00:00Z,10.0.0.2,2,0,true\n")
	if files, _ := filepath.Glob(dir + "/*"); len(files) != 2 || strings.Contains(r.Run("show graph"), "stream") {
		t.Errorf("something is left over: %v", files)
	}
	if again := kit.New(t, config, kit.Options{}).Run("show config"); again != config {
		t.Errorf("%s\nloaded as\n%s", config, again)
	}
	if _, err := r.Try("stream add s from packets to csv " + dir + "/b.csv"); err == nil || !strings.Contains(err.Error(), "other columns") {
		t.Errorf("a file with other columns gave %v", err)
	}
}

func TestThePartsOfAWindowThatWasCutAreNoDuplicates(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s.jsonl")
	r := kit.New(t, kit.Routing, kit.Options{})
	for _, stay := range []time.Duration{time.Second, time.Second, time.Minute} {
		r.Run("stream add s from packets window tumbling 10s count to jsonl " + path)
		r.Send("lan", udp("10.0.0.2:1", "198.18.0.9:53", 100))
		r.Wait(stay)
		r.Run("stream del s")
	}
	want(t, written(t, path, "start count incomplete"), "13:20 1 true", "13:20 1 true", "13:20 1")
	if ids := written(t, path, "id"); len(slices.Compact(slices.Sorted(slices.Values(ids)))) != 3 {
		t.Errorf("the ids are %v", ids)
	}
}

func TestARotatedFileIsFollowed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "logs", "s.jsonl")
	must(t, os.Mkdir(filepath.Dir(path), 0o700))
	r := kit.New(t, kit.Routing+"stream add s from packets to jsonl "+path, kit.Options{})
	must(t, os.RemoveAll(filepath.Dir(path)))
	r.Send("lan", udp("10.0.0.2:1", "198.18.0.9:53", 100), udp("10.0.0.2:1", "198.18.0.9:53", 100))
	if r.Wait(2 * time.Second); !strings.Contains(r.Run("show streams"), "no such file") {
		t.Errorf("the failure is not shown: %s", r.Run("show streams"))
	}
	must(t, os.Mkdir(filepath.Dir(path), 0o700))
	r.Wait(time.Second)
	want(t, written(t, path, "src bytes"), "10.0.0.2 100", "10.0.0.2 100")
	if ids := written(t, path, "id"); ids[0] == ids[1] {
		t.Errorf("two events share the id %s", ids[0])
	}
}

func TestMistakesAreExplained(t *testing.T) {
	r := kit.New(t, kit.Routing+"stream add s from packets to jsonl "+t.TempDir()+"/x\nstream add t from s", kit.Options{})
	const w = "window tumbling 1s "
	for words, complaint := range map[string]string{
		"nowhere":                                    "neither an earlier stream nor one of packets",
		"packets by src":                             "needs a window",
		"packets by scr " + w:                        "no field scr; there are time, in",
		"packets by dport/8 " + w:                    "prefix lengths",
		"packets by src/33/48 " + w:                  "prefix lengths",
		"packets by src src/8 " + w:                  "twice",
		"packets " + w + w:                           "given twice",
		"packets " + w + "sum src":                   "needs a number",
		"packets " + w + "count top 0":               "from 1",
		"packets " + w + "count top 1 by start":      "ranks by an aggregate",
		"packets " + w + "count having bytes > 1":    "no field bytes",
		"packets " + w + "count having count > many": "whole number",
		"packets " + w + "count having count":        "a condition is",
		"packets " + w + "until dport = 1":           "until ends sessions",
		"packets " + w + "count extra":               `unexpected "extra"`,
		"packets " + w + "to nowhere":                "jsonl",
		"packets to csv":                             "incomplete",
		"packets to csv a b":                         `unexpected "b"`,
		"packets window hopping 1m":                  "needs its step",
		"packets window hopping 1s every 2s":         "leave events out",
		"packets window sliding 1s every 300ms":      "whole number of steps",
		"packets window session 1s count top 1":      "top needs",
		"packets window tumbling 0":                  "from 1ms",
		"packets where tcp or bytes > 1":             "only `and`",
		"packets where bytes > 1 or tcp":             "only `and`",
		"packets where not bytes > 1":                "only `and`",
		"packets where proto = tpc":                  "expected one of icmp",
		"packets where src > 10.0.0.1":               "compares a number",
		"packets where tpc":                          "not a condition",
		`packets where "" = ""`:                      "no field",
		"flows where verdict = denied":               "expected one of permit",
	} {
		if _, err := r.Try("stream add x from " + words); err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("%s: got %v, want %q", words, err, complaint)
		}
	}
	for _, refused := range []string{"stream del s", "stream del u", "stream add s from packets", "stream add drops from packets", "show stream u"} {
		if _, err := r.Try(refused); err == nil {
			t.Errorf("%s was taken", refused)
		}
	}
}

func TestFiltersMixWithComparisons(t *testing.T) {
	for where, count := range map[string]string{
		"bytes>=100": "3", "(port 53 or port 54) and bytes < 300": "2", "udp and dport != 53,55 and ip": "1", "src = 10.0.0.0/31 ip": "",
		"ip[9] = 17 and dport = 55": "1", "ip[9] & 1 = 1 and dport=55": "1", "in = lan proto = UDP": "4",
	} {
		r := kit.New(t, kit.Routing+"stream add s from packets where "+where+" window tumbling 1s count", kit.Options{})
		r.Send("lan", udp("10.0.0.2:1", "198.18.0.9:53", 50), udp("10.0.0.2:1", "198.18.0.9:54", 100),
			udp("10.0.0.2:1", "198.18.0.9:55", 200), udp("[2001:db8:1::2]:1", "[2001:db8:2::9]:53", 300))
		if got := strings.Join(shown(r, "show stream s open", "count"), ""); got != count {
			t.Errorf("where %s: got %q, want %q", where, got, count)
		}
	}
}
