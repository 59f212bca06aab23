package state_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"weft/dataplane/state"
	"weft/nodes/track"
	"weft/test/kit"
	"weft/test/packets"
)

const (
	firewall = kit.Routing + "set conntrack limit 60000\nfirewall add permit from lan to wan name out\n"
	realms   = "set interface nat44 in lan out wan\n"
	nat      = firewall + realms + "nat44 add address 192.0.2.1\n"
	blocks   = nat + "set nat44 port-block size 16\n"

	far = "203.0.113.9:443"
)

func must(tb testing.TB, errs ...error) {
	tb.Helper()
	if err := errors.Join(errs...); err != nil {
		tb.Fatal(err)
	}
}

// life is one run of a router that has a state directory, driven as the daemon drives it.
type life struct {
	*kit.Router
	tb    testing.TB
	path  string
	dir   *state.Dir
	saver *state.Saver
	log   *bytes.Buffer
}

// configure starts a run that has restored nothing yet.
func configure(tb testing.TB, path, config string, workers int, at time.Time) *life {
	tb.Helper()
	l := &life{tb: tb, path: path, log: new(bytes.Buffer)}
	var err error
	l.dir, err = state.OpenDir(path, slog.New(slog.NewTextHandler(l.log, nil)))
	must(tb, err)
	l.Router = kit.New(tb, config, kit.Options{Workers: workers, StateDir: path})
	l.Wait(at.Sub(l.Now()))
	l.saver = l.dir.NewSaver(l.System, l.clock)
	tb.Cleanup(func() {
		l.saver.Close()
		_ = l.dir.Close() // it may have been already
	})
	return l
}

func (l *life) clock() int64 { return l.Now().UnixNano() }

func (l *life) restore() *life {
	l.tb.Helper()
	saved, err := l.dir.Load(l.Language().Features())
	must(l.tb, err)
	must(l.tb, saved.Restore(l.System, l.clock()))
	l.Feed()
	return l
}

func begin(tb testing.TB, config string, workers int) *life {
	tb.Helper()
	return configure(tb, tb.TempDir(), config, workers, time.Time{}).restore()
}

func (l *life) save() {
	l.tb.Helper()
	must(l.tb, l.saver.Save(context.Background()))
}

// remains is what a run has left on the disk.
type remains struct {
	tb   testing.TB
	path string
	at   time.Time
}

func (l *life) stop() remains {
	l.tb.Helper()
	must(l.tb, l.saver.Finish(), l.Close(), l.dir.Close())
	return remains{l.tb, l.path, l.Now()}
}

// kill copies the directory as it is. The run itself goes on, and no longer matters.
func (l *life) kill() remains {
	l.tb.Helper()
	_, _ = l.Try("show nat44 owner 192.0.2.1 1") // which waits for the log of blocks
	path := l.tb.TempDir()
	must(l.tb, os.CopyFS(path, os.DirFS(l.path)))
	return remains{l.tb, path, l.Now()}
}

func (r remains) start(downtime time.Duration, config string, workers int) *life {
	r.tb.Helper()
	return configure(r.tb, r.path, config, workers, r.at.Add(downtime)).restore()
}

func (r remains) file() string { return filepath.Join(r.path, state.FileName) }

func (r remains) read() []byte {
	r.tb.Helper()
	content, err := os.ReadFile(r.file())
	must(r.tb, err)
	return content
}

// with returns other remains, whose state file has this content.
func (r remains) with(content []byte) remains {
	r.tb.Helper()
	r.path = r.tb.TempDir()
	must(r.tb, os.WriteFile(r.file(), content, 0o600))
	return r
}

// endings are the two ways for a run to end with all its flows saved.
func endings() map[string]func(*life) remains {
	return map[string]func(*life) remains{"stop": (*life).stop, "kill": func(l *life) remains {
		l.save()
		return l.kill()
	}}
}

type flow struct {
	Proto, Src, Dst, State, In, Out, NAT, First, Last string
	Sport, Dport, Packets, Bytes, Expires             int
	ReplyPackets                                      int `json:"reply_packets"`
	ReplyBytes                                        int `json:"reply_bytes"`
}

func (l *life) flows() []flow {
	l.tb.Helper()
	all := kit.Rows[flow](l.Router, "show flows")
	slices.SortFunc(all, func(a, b flow) int {
		return cmp.Or(strings.Compare(a.Src, b.Src), a.Sport-b.Sport, strings.Compare(a.Proto, b.Proto), strings.Compare(a.First, b.First))
	})
	return all
}

func (l *life) wantFlows(want int) {
	l.tb.Helper()
	if got := track.Flows(l.Engine); got != want {
		l.tb.Fatalf("there are %d flows, want %d\n%s", got, want, l.log)
	}
}

func (l *life) wantLog(parts ...string) {
	l.tb.Helper()
	for _, part := range parts {
		if !strings.Contains(l.log.String(), part) {
			l.tb.Errorf("no %q in the log:\n%s", part, l.log)
		}
	}
}

// pass sends a frame, which must cross the router, and returns how it has left.
func (l *life) pass(in string, frame []byte) (p packets.Packet, path packets.IP) {
	l.tb.Helper()
	p = kit.Only(l.tb, l.Send(in, frame), map[string]string{"lan": "wan", "wan": "lan"}[in])
	return p, packets.IP{
		Src: netip.AddrPortFrom(p.Src, binary.BigEndian.Uint16(p.Payload)),
		Dst: netip.AddrPortFrom(p.Dst, binary.BigEndian.Uint16(p.Payload[2:])),
	}
}

func (l *life) block(in string, frame []byte) {
	l.tb.Helper()
	for _, f := range l.Send(in, frame) {
		if f.Interface != in {
			l.tb.Fatalf("a packet has crossed: % x", f.Bytes)
		}
	}
}

// host describes the packets of a subscriber's flow.
func host(n, port int) packets.IP {
	return packets.Between(fmt.Sprintf("10.0.0.%d:%d", 2+n, port), far)
}

// open starts a UDP flow, and returns what its replies are to look like.
func (l *life) open(out packets.IP) packets.IP {
	l.tb.Helper()
	_, seen := l.pass("lan", out.UDP(nil))
	return seen.Reversed()
}

func altered(original []byte, at int, with byte) []byte {
	changed := bytes.Clone(original)
	changed[at] = with
	return changed
}

// flood starts so many flows, from 250 hosts, each from a port of its own. Every other one is TCP.
func (l *life) flood(from, to int) {
	frames := [2][]byte{host(0, 1).UDP(nil), host(0, 1).TCP(packets.Segment{Flags: "S"})}
	for ; from < to; from += 4096 {
		var all [][]byte
		for n := from; n < min(from+4096, to); n++ {
			frame := altered(frames[n/250%2], 14+15, byte(2+n%250))
			binary.BigEndian.PutUint16(frame[14+20:], uint16(1+n/250))
			binary.BigEndian.PutUint16(frame[14+10:], 0)
			binary.BigEndian.PutUint16(frame[14+10:], packets.Checksum(frame[14:34]))
			all = append(all, frame)
		}
		l.Send("lan", all...)
	}
}
