package toptalkers_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"weft/test/kit"
	"weft/test/packets"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheTenLargestAreWritten(t *testing.T) {
	config := read(t, "top-talkers.conf")
	t.Chdir(t.TempDir())
	r := kit.New(t, config, kit.Options{Workers: 2})
	for host := 1; host <= 30; host++ {
		for range host {
			r.Send("mirror", packets.Between(fmt.Sprintf("10.0.%d.%d:1", host%2, host), "198.18.0.9:53").UDP(make([]byte, 72)))
		}
	}
	r.Wait(45 * time.Second)
	lines := strings.Split(strings.TrimSpace(read(t, "talkers.jsonl")), "\n")
	if len(lines) != 10 || !strings.Contains(lines[0], `"src":"10.0.0.30","sum_count":30,"sum_sum_bytes":3000`) || !strings.Contains(lines[9], `"10.0.1.21"`) {
		t.Errorf("the talkers are %q", lines)
	}
	const want = `start,end,src,distinct_src,distinct_src_error,sum_sum_bytes,revision,incomplete
2023-11-14T22:09:00Z,2023-11-14T22:14:00Z,10.0.0.0/24,15,0,24000,0,false
2023-11-14T22:09:00Z,2023-11-14T22:14:00Z,10.0.1.0/24,15,0,22500,0,false
`
	if got := read(t, "networks.csv"); got != want {
		t.Errorf("the networks are\n%s", got)
	}
}
