package e2e

import (
	endian "encoding/binary"
	"fmt"
	"math"
	"net"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"weft/test/lab"
	"weft/test/packets"
)

// Frames of 1,000 bytes at 4 Mbit/s.
const datagramBytes, ratePerSecond = 1000 - 42, 500

// meteredStream is a stream of datagrams from the client to the server, whose kernel dates them as they arrive.
type meteredStream struct {
	sender, receiver *net.UDPConn
	sent             int
	arrivals         []time.Time
	delays           []time.Duration
}

func (n network) newMeteredStream(dscp int) *meteredStream {
	n.t.Helper()
	receiver, err := n.Server.ListenUDP(patiently(n.t), lab.Server4+":0")
	must(n.t, err)
	sender, err := n.Client.Dial(patiently(n.t), "udp", receiver.LocalAddr().String())
	must(n.t, err)
	n.t.Cleanup(func() { must(n.t, sender.Close(), receiver.Close()) })
	p := &meteredStream{sender: sender.(*net.UDPConn), receiver: receiver.(*net.UDPConn)}
	set := func(conn *net.UDPConn, level, option, value int) {
		raw, err := conn.SyscallConn()
		must(n.t, err, raw.Control(func(fd uintptr) { must(n.t, unix.SetsockoptInt(int(fd), level, option, value)) }))
	}
	set(p.sender, unix.IPPROTO_IP, unix.IP_TOS, dscp<<2)
	set(p.receiver, unix.SOL_SOCKET, unix.SO_TIMESTAMPNS_NEW, 1)
	set(p.receiver, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 32<<20) // it holds a whole run
	return p
}

// catchUp sends until there have been so many.
func (p *meteredStream) catchUp(t *testing.T, count float64) {
	t.Helper()
	for datagram := make([]byte, datagramBytes); p.sent < int(count); p.sent++ {
		_, err := p.sender.Write(endian.NativeEndian.AppendUint64(datagram[:0], uint64(time.Now().UnixNano()))[:datagramBytes])
		must(t, err)
	}
}

// collect reads until a second has passed without a datagram.
func (p *meteredStream) collect() {
	data, control := make([]byte, datagramBytes), make([]byte, 64)
	for p.receiver.SetReadDeadline(time.Now().Add(time.Second)) == nil {
		if _, _, _, _, err := p.receiver.ReadMsgUDP(data, control); err != nil {
			return
		}
		stamp := control[unix.CmsgLen(0):]
		at := time.Unix(int64(endian.NativeEndian.Uint64(stamp)), int64(endian.NativeEndian.Uint64(stamp[8:])))
		p.arrivals, p.delays = append(p.arrivals, at), append(p.delays, at.Sub(time.Unix(0, int64(endian.NativeEndian.Uint64(data)))))
	}
}

// overload offers three times the rate for four seconds, with a fifth of the rate as priority traffic if asked.
func (n network) overload(urgentShare float64) (bulk, urgent *meteredStream) {
	n.t.Helper()
	bulk, urgent = n.newMeteredStream(0), n.newMeteredStream(46)
	for began := time.Now(); time.Since(began) < 4*time.Second; time.Sleep(time.Millisecond) {
		due := time.Since(began).Seconds() * ratePerSecond
		bulk.catchUp(n.t, 3*due)
		urgent.catchUp(n.t, urgentShare*due)
	}
	bulk.collect()
	urgent.collect()
	return bulk, urgent
}

func medianOf[T float64 | time.Duration](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// wantRate judges by the median over all runs of two seconds' packets, which a stalled machine hardly moves.
func wantRate(t *testing.T, arrivals []time.Time) {
	t.Helper()
	const run = 2 * ratePerSecond
	slices.SortFunc(arrivals, time.Time.Compare)
	var rates []float64
	for i := run; i < len(arrivals); i++ {
		rates = append(rates, run/arrivals[i].Sub(arrivals[i-run]).Seconds())
	}
	if len(rates) == 0 {
		t.Fatalf("only %d packets have arrived", len(arrivals))
	}
	if t.Logf("%.2f packets a second", medianOf(rates)); math.Abs(medianOf(rates)/ratePerSecond-1) > 0.02 {
		t.Errorf("that is not within 2%% of %d", ratePerSecond)
	}
}

func TestAPolicerKeepsToItsRate(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 2)
	d := n.route(outbound+"policer add name p rate 4mbit burst 200kb\npolicer input name p lan\n", "--workers", "2")
	n.wantTraffic()
	bulk, _ := n.overload(0)
	wantRate(t, bulk.arrivals)
	wantText(t, d.ctl("show errors").succeeds(), "over the policer's rate")
}

func TestAShaperKeepsToItsRateAndSparesPriorityTraffic(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 2)
	d := n.route("shaper set wan rate 4mbit burst 200kb queue 500ms\n", "--workers", "2")
	n.wantTraffic()
	bulk, urgent := n.overload(0.2)
	wantRate(t, slices.Concat(bulk.arrivals, urgent.arrivals))
	if len(urgent.arrivals) != urgent.sent {
		t.Fatalf("%d of %d urgent packets have arrived", len(urgent.arrivals), urgent.sent)
	}
	if t.Logf("urgent packets took %v, the rest %v", medianOf(urgent.delays), medianOf(bulk.delays)); medianOf(urgent.delays) > medianOf(bulk.delays)/4 {
		t.Error("urgent packets have waited with the rest")
	}
	d.wantNoLeak()
}

func TestAReplayIsPolicedAndShapedByItsOwnClock(t *testing.T) {
	t.Parallel()
	var frames [][]byte
	for i := range 600 { // 8 Mbit/s, in flows for both workers
		frames = append(frames, packets.Between(lab.Client4+":4000", fmt.Sprint("198.18.0.", 2+i%8, ":7")).Sized(1000-14))
	}
	in, out := capture(t, frames...), filepath.Join(t.TempDir(), "out.pcap")
	for _, workers := range []string{"1", "2"} {
		for more, want := range map[string]struct {
			count int
			span  time.Duration
		}{
			"policer add name p rate 8mbit burst 1kb\npolicer output name p wan\n": {600, 599 * time.Millisecond},
			"policer add name p rate 4mbit burst 1kb\npolicer output name p wan\n": {301, 599 * time.Millisecond},
			"shaper set wan rate 2mbit burst 1kb queue 10s\n":                      {600, 2392500 * time.Microsecond},
		} {
			weft(t, "replay", file(t, "weft.conf", lab.Routing+outbound+more), "--in", "lan="+in, "--out", "wan="+out, "--workers", workers).succeeds()
			sent := captured(t, out)
			if span := sent[len(sent)-1].Metadata().Timestamp.Sub(sent[0].Metadata().Timestamp); len(sent) != want.count || span != want.span {
				t.Errorf("%s workers with %q sent %d frames in %v, want %+v", workers, more, len(sent), span, want)
			}
		}
	}
}
