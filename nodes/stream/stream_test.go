package stream_test

import (
	"path/filepath"
	"testing"
	"time"

	"weft/test/kit"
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
