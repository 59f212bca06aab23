package firewall_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"weft/dataplane/control"
	"weft/test/kit"
)

type logLine struct {
	Rule, Action, From, To, Proto, Src, Dst string
	Sport, Dport, Bytes, Unlogged           int
}

// logged runs traffic under some rules, and returns the log.
func logged(t *testing.T, f kit.Family, rules string, traffic func(*kit.Router)) (lines []logLine) {
	t.Helper()
	var log bytes.Buffer
	var first sync.Once
	listen := control.Feature{Name: "Log", Build: func(b *control.Build) error { // the kit's own logger discards
		first.Do(func() { *b.Log = *slog.New(slog.NewJSONHandler(&log, nil)) })
		return nil
	}}
	r := kit.New(t, threeLegs+rules, kit.Options{Features: []control.Feature{listen}})
	traffic(r)
	if err := r.Close(); err != nil { // which drains the log
		t.Fatal(err)
	}
	for decoder := json.NewDecoder(&log); decoder.More(); {
		var line logLine
		if err := decoder.Decode(&line); err != nil {
			t.Fatalf("%s: %v", f.Name, err)
		}
		lines = append(lines, line)
	}
	return lines
}

func TestLogIsBoundedAndSaysWhatItLeftOut(t *testing.T) {
	for _, f := range kit.Families() {
		p := between(f.Host, 4000, f.Far, 53)
		got := logged(t, f, "firewall add deny dport 53 log name dns\nfirewall add permit proto icmp log name ping\n"+outbound, func(r *kit.Router) {
			r.Send("lan", slices.Repeat([][]byte{p.Sized(100)}, 500)...)
			r.Run("firewall add deny") // which must not refill the bucket
			r.Send("lan", p.Sized(100), p.Reversed().Sized(100), p.Echo(1), p.Echo(1))
			r.Wait(100 * time.Millisecond)
			r.Send("lan", p.Sized(100), p.Sized(100))
		})
		dns := logLine{"dns", "deny", "lan", "wan", "udp", f.Host, f.Far, 4000, 53, 100, 0}
		ping := logLine{"ping", "permit", "lan", "wan", "icmp", f.Host, f.Far, 0, 0, 30, 0}
		if f.Six {
			ping.Proto, ping.Bytes = "icmp6", 50
		}
		want := append(slices.Repeat([]logLine{dns}, 10), ping, dns)
		if want[11].Unlogged = 491; !slices.Equal(got, want) {
			t.Errorf("the log is %v, want %v", got, want)
		}
	}
}

func TestLogOfManyRulesIsBounded(t *testing.T) {
	f := kit.Families()[0]
	var rules strings.Builder
	var frames [][]byte
	for port := range 300 {
		fmt.Fprintln(&rules, "firewall add deny log dport", port)
		frames = append(frames, slices.Repeat([][]byte{between(f.Host, 1, f.Far, port).UDP(nil)}, 10)...)
	}
	if lines := logged(t, f, rules.String()+outbound, func(r *kit.Router) { r.Send("lan", frames...) }); len(lines) != 1000 {
		t.Errorf("%d lines in one instant, want 1000", len(lines))
	}
}
