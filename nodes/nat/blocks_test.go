package nat_test

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"weft/test/kit"
)

const blocksOf16 = masquerade + "set nat44 port-block size 16\n"

func carrier(t *testing.T, config, dir string, workers int) *box {
	t.Helper()
	return start(t, config, kit.Options{StateDir: dir, Workers: workers})
}

type subscriberRow struct {
	Subscriber, Address string
	Flows               int
	UDP                 int `json:"udp_ports"`
	Blocks              []string
}

type ownerRow struct{ Subscriber, By, Ports, Start, End, Note string }

func ownerAt(outside netip.AddrPort, at time.Time) string {
	return fmt.Sprint("show nat44 owner ", outside.Addr(), " ", outside.Port(), " at ", at.Format(time.RFC3339Nano))
}

func (b *box) owner(outside netip.AddrPort, at time.Time) ownerRow {
	b.t.Helper()
	return kit.Rows[ownerRow](b.Router, ownerAt(outside, at))[0]
}

func (b *box) wantError(command, want string) {
	b.t.Helper()
	if _, err := b.Try(command); err == nil || !strings.Contains(err.Error(), want) {
		b.t.Errorf("%s: the error is %v, want %q", command, err, want)
	}
}

// logged returns the lines of the log, without its headers.
func (b *box) logged() (lines []string) {
	b.t.Helper()
	b.wantError(ownerAt(netip.MustParseAddrPort(wan+":1"), b.Now()), "nobody") // it waits for the writer
	paths, _ := filepath.Glob(filepath.Join(b.StateDir, "port-blocks", "*"))
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			b.t.Fatal(err)
		}
		lines = append(lines, strings.Split(strings.TrimSpace(string(data)), "\n")[1:]...)
	}
	return lines
}

func TestBlocksComeOnDemandUpToTheQuota(t *testing.T) {
	for workers := 1; workers <= 2; workers++ {
		b := carrier(t, blocksOf16, t.TempDir(), workers)
		equal(t, "blocks before any packet", b.address().Blocks, 0)
		for blocks := 1; blocks <= 8; blocks++ {
			b.passAll("lan", "wan", fromPorts(0, 100*blocks, 16)...)
			equal(t, "blocks", b.address().Blocks, blocks)
		}
		b.refused("lan", udp(subscriber(0, 1), far), overQuota, 3, 1)
		b.out(syn(subscriber(0, 1), far))
		equal(t, "the pool", b.address(), addressRow{Address: wan, Subscribers: 1, TCP: 1, UDP: 128, Blocks: 8, FreeBlocks: 4024})
		b.out(udp(subscriber(1, 1), far))
		rows := kit.Rows[subscriberRow](b.Router, "show nat44 subscribers 10.0.0.10/32")
		equal(t, "subscribers, flows and blocks", [3]int{len(rows), rows[0].Flows, len(rows[0].Blocks)}, [3]int{1, 129, 8})
	}
}

func TestABlockRestsBeforeItIsGivenAgain(t *testing.T) {
	b := carrier(t, masquerade+"set nat44 port-block size 64512\n", t.TempDir(), 2)
	b.out(udp(host, far))
	b.Wait(419 * time.Second) // the flow ends at 300
	b.refused("lan", udp(neighbor, far), noBlock, 3, 1)
	b.out(udp(host, far)) // its own subscriber may come back
	b.Wait(419 * time.Second)
	b.refused("lan", udp(neighbor, far), noBlock, 3, 1)
	b.Wait(3 * time.Second)
	equal(t, "the pool", b.address(), addressRow{Address: wan, FreeBlocks: 1})
	b.out(udp(neighbor, far))
	equal(t, "records", len(b.logged()), 2)
}

func TestTheLogHasOneRecordForEachBlockAndNoDestination(t *testing.T) {
	b := carrier(t, blocksOf16, t.TempDir(), 2)
	for n := range 5 {
		b.passAll("lan", "wan", fromPorts(n, 1000, 20)...)
	}
	open := strings.Join(b.logged(), "\n")
	equal(t, "open records", strings.Count(open, `"end":null`), 10)
	equal(t, "mentions of the destination", strings.Count(open, "203.0.113"), 0)
	b.Wait(430 * time.Second)
	ended := strings.Join(b.logged(), "\n")
	equal(t, "ended records", strings.Count(ended, `"end":"`), 10)
	equal(t, "the log's length", len(ended), len(open))
}

func TestWhoHadAPortAfterARestart(t *testing.T) {
	const config = masquerade + "set nat44 port-block size 64512\n"
	dir, killed := t.TempDir(), t.TempDir()
	b := carrier(t, config, dir, 1)
	began, first := b.Now(), b.out(udp(host, far)).from()
	b.Wait(1000 * time.Second)
	second := b.out(udp(neighbor, far)).from()
	b.Wait(10 * time.Second)
	rows := kit.Rows[ownerRow](b.Router, fmt.Sprint("show nat44 owner ", wan, " ", second.Port()))
	equal(t, "the present owner", fmt.Sprint(rows[0].Subscriber, rows[0].By, rows[1].Subscriber, rows[1].By), "10.0.0.6dynamic udp mapping10.0.0.6port block")
	if err := os.CopyFS(killed, os.DirFS(dir)); err != nil {
		t.Fatal(err)
	}
	b.Run("set interface nat44 in lan out wan del") // as it is at a clean exit

	for _, c := range []struct{ dir, config, note string }{{killed, "", "its end is not in the log"}, {killed, config, "weft was killed"}, {dir, config, ""}} {
		b = carrier(t, c.config, c.dir, 1)
		equal(t, "the first owner", b.owner(first, began.Add(time.Minute)),
			ownerRow{"10.0.0.5", "port block", "1024-65535", "2023-11-14T22:13:20.000Z", "2023-11-14T22:20:21.000Z", ""})
		b.wantError(ownerAt(first, began.Add(-time.Second)), "nobody")
		b.wantError(ownerAt(first, began.Add(500*time.Second)), "nobody")
		got := b.owner(second, began.Add(1005*time.Second))
		if got.Subscriber != "10.0.0.6" || !strings.HasPrefix(got.Note, c.note) || c.note == "" && got.Note != "" {
			t.Errorf("the second owner is %+v, want the note %q", got, c.note)
		}
	}
	b.wantError(ownerAt(second, began.Add(1011*time.Second)), "nobody")
}

func TestBlocksNeedAStateDirectory(t *testing.T) {
	b := simple(t, masquerade)
	b.wantError("set nat44 port-block size 16", "--state-dir")
	b.wantError(ownerAt(b.out(udp(host, far)).from(), b.Now()), "--state-dir")
}

func TestBlocksAndTheirPortsAreScattered(t *testing.T) {
	b := carrier(t, masquerade+"set nat44 port-block size 256\n", t.TempDir(), 1)
	quarters, offsets := map[uint16]bool{}, map[uint16]bool{}
	for n := range 40 {
		port := b.out(udp(subscriber(n, 4000), far)).from().Port()
		quarters[port>>14], offsets[port%256] = true, true
	}
	if len(quarters) < 4 || len(offsets) < 25 {
		t.Errorf("40 first ports are in %d quarters of the range, and at %d places in their blocks", len(quarters), len(offsets))
	}
}
