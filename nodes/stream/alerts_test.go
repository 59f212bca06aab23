package stream_test

import (
	"bytes"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"weft/dataplane/control"
	"weft/test/kit"
)

func TestAlertsAreLoggedAtABoundedRate(t *testing.T) {
	var log bytes.Buffer
	var first sync.Once
	listen := control.Feature{Name: "Log", Build: func(b *control.Build) error { // the kit's own logger discards
		first.Do(func() { *b.Log = *slog.New(slog.NewTextHandler(&log, nil)) })
		return nil
	}}
	r := kit.New(t, kit.Routing+`stream add big from packets where bytes > 50 to log
		stream add few from packets by dport window tumbling 1s count limit 1 to log`, kit.Options{Early: []control.Feature{listen}})
	wantLines := func(text string, lines int) {
		t.Helper()
		if got := strings.Count(log.String(), text); got != lines {
			t.Errorf("%d lines have %s, want %d, in\n%s", got, text, lines, &log)
		}
	}
	frame := udp("10.0.0.2:1", "198.18.0.9:53", 100)
	r.Send("lan", append(slices.Repeat([][]byte{frame}, 130), udp("10.0.0.2:1", "198.18.0.9:54", 40))...)
	r.Wait(3 * time.Second)
	wantLines("level=WARN msg=alert stream=big row.time=2023-11-14T22:13:20Z row.in=lan row.proto=udp row.src=10.0.0.2 row.sport=1 "+
		"row.dst=198.18.0.9 row.dport=53 row.bytes=100\n", 100)
	wantLines(`msg="too many alerts to log" stream=big unlogged=30`, 1)
	wantLines("row.incomplete=true", 1)

	r.Send("lan", frame)
	r.Wait(3 * time.Second)
	wantLines("msg=alert stream=big", 101)
	wantLines("too many", 1)
	want(t, shown(r, "show streams", "rows unsent"), "131 30", "2 0")
}
