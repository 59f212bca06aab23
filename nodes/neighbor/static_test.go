package neighbor_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"weft/test/kit"
)

func TestStaticNeighborWinsAndNeverAges(t *testing.T) {
	onEachLan(t, func(l *lan) {
		l.resolve()
		l.Run("set ip neighbor lan " + l.Host + " " + otherMAC + " static")
		l.Send("lan", l.host.Announce(), l.host.Answer(l.router))
		l.wantKnown(row{"lan", l.Host, otherMAC, "static"})
		l.wantMAC(otherMAC)
		l.wantFrames(l.Wait(time.Hour))
		l.Run("clear ip neighbors")
		l.wantMAC(otherMAC)
		l.Run("set ip neighbor del lan " + l.Host)
		l.resolve()
	})
}

func TestManyStaticNeighbors(t *testing.T) {
	l := newLan(t, kit.Families()[1], 1)
	var script strings.Builder
	var frames [][]byte
	mac := func(i int) string { return fmt.Sprintf("02:00:00:01:%02x:%02x", i>>8, i&255) }
	for i, addr := 0, l.host.Addr; i < 2047; i, addr = i+1, addr.Next() {
		fmt.Fprintln(&script, "set ip neighbor lan", addr, mac(i))
		frames = append(frames, l.to(addr, i))
	}
	l.Run(script.String())
	out := kit.Decoded(t, l.Send("wan", frames...), "lan")
	if len(out) != len(frames) {
		t.Fatalf("%d of %d left", len(out), len(frames))
	}
	for i, p := range out {
		if p.DstMAC != mac(i) {
			t.Fatalf("%v is at %s, want %s", p.Dst, p.DstMAC, mac(i))
		}
	}
}

func TestRejectedNeighborCommands(t *testing.T) {
	l := newLan(t, kit.Families()[0], 1)
	l.Run("set ip neighbor lan 10.0.0.5 " + hostMAC)
	for command, cause := range map[string]string{
		"set ip neighbor lan 10.0.0.5 ff:ff:ff:ff:ff:ff": "not a unicast MAC",
		"set ip neighbor lan 10.0.0.5 00:00:00:00:00:00": "not a unicast MAC",
		"set ip neighbor lan ff02::1 " + otherMAC:        "cannot be a neighbor",
		"set ip neighbor dmz 10.0.0.5 " + otherMAC:       "no interface",
		"set ip neighbor del wan 10.0.0.5":               "no static neighbor",
		"set ip neighbor del lan 10.0.0.5 " + otherMAC:   "has MAC " + hostMAC,
	} {
		if _, err := l.Try(command); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want an error with %q", command, err, cause)
		}
		l.wantKnown(row{"lan", l.Host, hostMAC, "static"})
	}
}

func TestSummaryCountsNeighbors(t *testing.T) {
	l := newLan(t, kit.Families()[0], 1)
	l.resolve()
	l.Run("set ip neighbor lan 10.0.0.77 " + otherMAC)
	l.Send("wan", l.to(l.host.Addr.Next(), 0))
	type counts struct{ Static, Entries, Unresolved int }
	if got := kit.Rows[counts](l.Router, "show ip neighbors summary")[0]; got.Static < 1 || got.Entries != 2 || got.Unresolved != 1 {
		t.Errorf("got %+v", got)
	}
}
