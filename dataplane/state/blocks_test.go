package state_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"weft/test/kit"
	"weft/test/packets"
)

type owner struct{ Subscriber, End, Note string }

// ownerAt asks the log who had the port that a flow's replies go to. It is zero for nobody.
func (l *life) ownerAt(back packets.IP, at time.Time) owner {
	l.tb.Helper()
	command := fmt.Sprint("show nat44 owner 192.0.2.1 ", back.Dst.Port(), " at ", at.UTC().Format(time.RFC3339Nano))
	if _, err := l.Try(command); err != nil && strings.Contains(err.Error(), "nobody") {
		return owner{}
	}
	return kit.Rows[owner](l.Router, command)[0]
}

func (l *life) wantLines(want int) {
	l.tb.Helper()
	paths, err := filepath.Glob(filepath.Join(l.kill().path, "port-blocks", "*"))
	must(l.tb, err)
	var log string
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(l.tb, err)
		log += string(text)
	}
	if got := strings.Count(log, "subscriber"); got != want {
		l.tb.Errorf("the log has %d blocks, want %d:\n%s", got, want, log)
	}
}

func TestABlockThatSurvivesHasOneRecord(t *testing.T) {
	for name, end := range endings() {
		t.Run(name, func(t *testing.T) {
			l := begin(t, blocks, 1)
			back, began := l.open(host(0, 53)), l.Now()
			for _, workers := range []int{3, 2, 1} {
				l = end(l).start(10*time.Second, blocks, workers)
				for _, at := range []time.Time{began, l.Now().Add(-time.Second), l.Now()} {
					if got := l.ownerAt(back, at); got != (owner{Subscriber: "10.0.0.2"}) {
						t.Errorf("at %v: %+v", at, got)
					}
				}
				if next := l.open(host(0, 100+workers)); next.Dst.Port()/16 != back.Dst.Port()/16 {
					t.Errorf("a new flow has %v, beside %v", next.Dst, back.Dst)
				}
			}
			l.Wait(time.Hour)
			if got := l.ownerAt(back, began); got.End == "" || got.Note != "" || l.ownerAt(back, l.Now()) != (owner{}) {
				t.Errorf("the block has not been returned: %+v", got)
			}
			l.wantLines(1)
		})
	}
}

func TestARestingBlockGoesOnResting(t *testing.T) {
	l := begin(t, blocks, 1)
	back, began := l.open(host(0, 53)), l.Now()
	l.Run("clear flows")
	l.Wait(50 * time.Second)
	l = l.stop().start(20*time.Second, blocks, 2)
	l.Wait(time.Hour)
	if l.ownerAt(back, began.Add(120*time.Second)).Subscriber == "" || l.ownerAt(back, began.Add(121*time.Second)).Subscriber != "" {
		t.Errorf("the block's record is %+v", l.ownerAt(back, began))
	}
}

func TestABlockThatDoesNotSurviveEndsWithItsLastRun(t *testing.T) {
	l := begin(t, blocks, 1)
	back, began := l.open(host(0, 53)), l.Now()
	l = l.stop().start(time.Minute, blocks, 1)
	l.ownerAt(back, began) // so that the log has been written before the time is taken
	time.Sleep(2 * time.Millisecond)
	secondRun := time.Now().Truncate(time.Millisecond) // the log dates runs by the real clock

	left := l.kill()
	must(t, os.Remove(left.file()))
	got := left.start(time.Minute, blocks, 1).ownerAt(back, began)
	if end, err := time.Parse(time.RFC3339, got.End); err != nil || end.Before(secondRun) || !strings.Contains(got.Note, "killed") {
		t.Errorf("got %+v, want an end no earlier than %v", got, secondRun)
	}
}

func TestABlockGetsARecordIfAKillHasLeftItNone(t *testing.T) {
	l := begin(t, blocks, 1)
	back, began := l.open(host(0, 53)), l.Now()
	left := endings()["kill"](l)
	l = left.with(left.read()).start(time.Second, blocks, 1)
	if got := l.ownerAt(back, began); got != (owner{Subscriber: "10.0.0.2"}) {
		t.Errorf("got %+v", got)
	}
	l.wantLines(1)
}

func TestABlockThatChangedHandsUnsavedKeepsBothOwners(t *testing.T) {
	const oneBlock = nat + "set nat44 port-block size 64512\n"
	l := begin(t, oneBlock, 1)
	back, first := l.open(host(0, 53)), l.Now()
	l.save()
	l.Wait(time.Hour)
	l.open(host(1, 53))
	second := l.Now()
	l = l.kill().start(time.Second, oneBlock, 1)
	if a, b := l.ownerAt(back, first), l.ownerAt(back, second); a.Subscriber != "10.0.0.2" || b.Subscriber != "10.0.0.3" {
		t.Errorf("the owners are %+v and %+v", a, b)
	}
}
