package state_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"weft/dataplane/control"
	"weft/dataplane/state"
	"weft/test/kit"
	"weft/test/packets"
)

// The fixture is what a stop saved of [life.variety]. It must never be made anew: every later weft has to read it.
func TestVersion1(t *testing.T) {
	content, err := os.ReadFile("testdata/version1")
	must(t, err)
	l := remains{tb: t, at: time.Unix(1_700_000_000, 0)}.with(content).start(5*time.Second, everything, 3)
	want, err := os.ReadFile("testdata/version1.flows")
	must(t, err)
	var got strings.Builder
	for _, f := range l.flows() {
		fmt.Fprintln(&got, f)
	}
	if got.String() != string(want) {
		t.Errorf("got\n%swant\n%s", &got, want)
	}
	l.wantLog(`kind="port blocks" records=4 skipped=0`)
	c := &connection{[2]packets.IP{host(0, 4000), packets.Between(far, "192.0.2.1:14586")}, [2]uint32{1000, 5000}}
	c.wantChecked(l)
	c.next[client] += 500_000 // within the window only by its scale
	c.say(l, client, 100)
}

func TestTheFileIsPrivateAndAlone(t *testing.T) {
	left := begin(t, firewall, 1).stop()
	must(t, os.WriteFile(filepath.Join(left.path, ".state12345"), nil, 0o600)) // as a kill leaves it
	left = left.start(0, firewall, 1).stop()
	files, err := os.ReadDir(left.path)
	must(t, err)
	if info, err := files[0].Info(); err != nil || len(files) != 1 || info.Mode() != 0o600 {
		t.Errorf("the directory has %v: %v, %v", files, info, err)
	}
}

func TestADirectoryHasOneUser(t *testing.T) {
	l := begin(t, firewall, 1)
	if _, err := state.OpenDir(l.path, slog.Default()); err == nil || !strings.Contains(err.Error(), "another weft") {
		t.Errorf("a second user got %v", err)
	}
}

// twoRounds returns a file with one flow in its first round and another in its second, and where the first ends.
func twoRounds(t *testing.T) (left remains, first int) {
	t.Helper()
	l := begin(t, firewall, 1)
	l.open(host(0, 53))
	first = len(endings()["kill"](l).read())
	l.open(host(1, 53))
	return endings()["kill"](l), first
}

func TestNoDamageGoesUnnoticed(t *testing.T) {
	left, first := twoRounds(t)
	sound, l := left.read(), left.start(0, firewall, 1)
	try := func(content []byte, flows int, damaged bool) {
		t.Helper()
		l.Run("clear flows")
		l.log.Reset()
		must(t, os.WriteFile(left.file(), content, 0o600))
		l.restore().wantFlows(flows)
		aside, err := filepath.Glob(left.file() + ".damaged-*")
		if must(t, err); (len(aside) == 1) != damaged || strings.Contains(l.log.String(), "set aside") != damaged {
			t.Fatalf("with %d bytes, %v is set aside:\n%s", len(content), aside, l.log)
		}
		for _, path := range aside {
			if kept, err := os.ReadFile(path); !bytes.Equal(kept, content) {
				t.Errorf("%s is not as it was: %v", path, err)
			}
			must(t, os.Remove(path))
		}
	}
	for at := range sound {
		try(altered(sound, at, sound[at]^0x10), min(at/first, 1), true)
		try(sound[:at], min(at/first, 1), at < first) // a kill can cut only a later round
	}
	try(sound, 2, false)
}

func TestANewerFileIsLeftAlone(t *testing.T) {
	left, _ := twoRounds(t)
	newer := altered(left.read(), 11, 2)
	binary.BigEndian.PutUint32(newer[12:], crc32.Checksum(newer[:12], crc32.MakeTable(crc32.Castagnoli)))
	olderFlows := []control.Feature{{Lasting: []control.Lasting{{Name: "flows"}}}}
	for _, c := range []struct {
		content  []byte
		features []control.Feature
	}{{newer, nil}, {left.read(), olderFlows}} {
		left := left.with(c.content)
		dir, err := state.OpenDir(left.path, slog.Default())
		must(t, err)
		if _, err := dir.Load(c.features); !errors.Is(err, state.ErrNewer) || !bytes.Equal(left.read(), c.content) {
			t.Errorf("loading gave %v", err)
		}
		must(t, dir.Close())
	}
}

func TestStateWithoutAPlaceIsSkipped(t *testing.T) {
	left, _ := twoRounds(t)
	left.start(0, kit.Routing, 1).wantLog("kind=flows records=0 skipped=2")
}

// fillDisk keeps every file of the process from growing past a size.
func fillDisk(t *testing.T, size int) (free func()) {
	t.Helper()
	var limit unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &limit), unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(size), Max: limit.Max}))
	return func() { must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &limit)) }
}

func TestAFullDiskLosesNothingThatWasSaved(t *testing.T) {
	const saved = 20_000 // so that the limit is above the size of the test's own output
	l := begin(t, nat, 2)
	l.flood(0, saved)
	size := len(endings()["kill"](l).read())
	whileFull := func(do func() error) {
		t.Helper()
		free := fillDisk(t, size+1000)
		err := do()
		if free(); !errors.Is(err, unix.EFBIG) {
			t.Fatalf("saving gave %v", err)
		}
	}
	save := func() error { return l.saver.Save(context.Background()) }

	l.flood(saved, saved+1000)
	whileFull(save)
	l.kill().start(0, nat, 1).wantFlows(saved)
	l.flood(saved+1000, saved+2000)
	l.save()
	l.save()
	l.kill().start(0, nat, 1).wantFlows(saved + 2000)

	whileFull(l.saver.Finish)
	l.kill().start(0, nat, 1).wantFlows(saved + 2000)
	if files, _ := os.ReadDir(l.path); len(files) != 1 {
		t.Errorf("the directory has %v", files)
	}
}

func TestTheFileStaysInProportion(t *testing.T) {
	l, largest := begin(t, nat, 1), 0
	for range 20 {
		l.Run("clear flows")
		l.flood(0, 2000)
		largest = max(largest, len(endings()["kill"](l).read()))
	}
	if largest > 2<<20 {
		t.Errorf("the file of 2000 flows has reached %d bytes", largest)
	}
	l.kill().start(0, nat, 1).wantFlows(2000)
}

func TestCountersAreSavedNowAndThen(t *testing.T) {
	l := begin(t, firewall, 1)
	c := l.connect(host(0, 4000))
	l.save()
	c.say(l, client, 0)
	l.Wait(6 * time.Minute)
	if got := endings()["kill"](l).start(0, firewall, 1).flows()[0].Packets; got != 3 {
		t.Errorf("%d packets are restored", got)
	}
}

func TestSavingFollowsTablesThatComeAndGo(t *testing.T) {
	l := begin(t, kit.Routing, 2)
	for n, change := range []string{"set conntrack limit 100\nfirewall add permit name all", "set conntrack limit 5000", "set conntrack limit 50"} {
		l.save()
		l.Run(change)
		l.open(host(n, 53))
		endings()["kill"](l).start(0, firewall, 1).wantFlows(n + 1)
	}
	l.Run("firewall del all")
	endings()["kill"](l).start(0, firewall, 1).wantFlows(0)
}

type churner struct {
	bytes.Buffer
	churn func()
}

func (c *churner) Write(frame []byte) (int, error) {
	c.churn()
	return c.Buffer.Write(frame)
}

// Flows, ports and blocks change hands between any two visits of a round, yet a last quiet round makes the copy exact.
func TestRoundsConvergeUnderChurn(t *testing.T) {
	const scarce = nat + "set nat44 port-block size 512\n" // half as many blocks as hosts
	for seed := range uint64(4) {
		from, to, random := begin(t, scarce, 2), begin(t, scarce, 3), rand.New(rand.NewPCG(seed, 0))
		from.flood(0, 3000)
		stream := &churner{churn: func() {
			from.Run(fmt.Sprintf("clear flows src 10.0.0.%d/27", 32*random.IntN(8)))
			from.Wait(time.Duration(random.IntN(2)) * 125 * time.Second)
			first := random.IntN(3000)
			from.flood(first, first+random.IntN(1000))
		}}
		exporter, err := state.NewExporter(from.System, from.clock, true)
		must(t, err)
		reader, importer := state.NewReader(stream, to.Language().Features()), state.NewImporter(to.System)
		for n := range 4 {
			if n == 3 {
				stream.churn = func() {}
				from.flows() // which removes those that have expired
			}
			_, err := exporter.Round(stream)
			must(t, err)
			round, err := reader.Next()
			must(t, err)
			importer.Apply(round, state.Moment{Now: to.clock(), Stale: true, Alive: to.clock()})
		}
		exporter.Close()
		mappings := func(l *life) (all []string) {
			for _, f := range l.flows() {
				all = append(all, fmt.Sprint(f.Proto, f.Src, f.Sport, f.NAT))
			}
			return all
		}
		if got, want := mappings(to), mappings(from); len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("seed %d: the copy has %d flows, and the original %d", seed, len(got), len(want))
		}
		if got, want := to.Run("show nat44 addresses"), from.Run("show nat44 addresses"); got != want {
			t.Errorf("seed %d: the copy has\n%sand the original\n%s", seed, got, want)
		}
	}
}

// A record that passes its checksum may still be nonsense, such as a peer's bug would make.
func TestGarbledRecordsBreakNothing(t *testing.T) {
	from, to, random := begin(t, everything, 1), begin(t, everything, 2), rand.New(rand.NewPCG(3, 4))
	from.variety()
	accepted := 0
	for _, f := range from.Language().Features() {
		for _, kind := range f.Lasting {
			table, importer := kind.Table(from.Engine.Worker(0)), to.Importer(kind)
			if table == nil {
				continue
			}
			used, _ := table.Slots()
			for slot := range uint32(used) {
				sound := table.AppendRecord(nil, slot)
				for range 20 * len(sound) {
					data := altered(sound, random.IntN(len(sound)), byte(random.Uint32()))
					data = data[:len(data)-random.IntN(len(data))*random.IntN(2)]
					if ref, ok := importer.Add(&control.SavedRecord{Data: data, Version: kind.Version, Now: to.clock()}); ok {
						importer.Remove(ref)
						accepted++
					}
				}
			}
		}
	}
	to.wantFlows(0)
	if got, want := to.Run("show nat44 addresses"), begin(t, everything, 1).Run("show nat44 addresses"); got != want || accepted == 0 {
		t.Errorf("after %d records have come and gone, the pool has\n%s", accepted, got)
	}
}
