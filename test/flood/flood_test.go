package flood

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"runtime/debug"
	"testing"
	"time"

	"weft/test/lab"
	"weft/vector"
)

// The flood's proxied half aims at the very service that the real client uses.
const (
	proxiedService, plainService = lab.Server4 + ":443", lab.Server4 + ":22"

	floodRules = `firewall add permit to wan proto tcp dport 443 synproxy name proxy
firewall add permit from lan to wan proto tcp dport 22 name shell
set conntrack timeout syn-sent 3600
`
)

func TestFloodOfSYNsOnAFullTable(t *testing.T) {
	isolate(t, func(n *lab.Network) {
		limit, established, syns := scaled(1_000_000), scaled(200_000), int64(scaled(10_000_000))
		r := newRouter(t, 2, lab.Routing+floodRules+fmt.Sprint("set conntrack limit ", limit))
		ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
		defer cancel()
		connect := func(service string) net.Conn {
			conn, err := n.Client.Dial(ctx, "tcp", service)
			must(t, err)
			t.Cleanup(func() { _ = conn.Close() })
			must(t, lab.Bounce(ctx, conn, 20_000))
			return conn
		}

		// Half of the real connections stay silent throughout, and so do those in memory.
		var silent, busy []net.Conn
		for _, service := range []string{proxiedService, plainService} {
			listener, err := n.Server.Listen(ctx, service)
			must(t, err)
			defer listener.Close()
			go lab.Echo(listener)
			for range 4 {
				silent, busy = append(silent, connect(service)), append(busy, connect(service))
			}
		}
		r.pass(0, established, syn, synAck, clientAck)

		random := randomSYNs()
		r.finish("the warm-up", r.start(4*limit, random))
		before, warm := r.measure(), residentBytes(t)
		if before.entries != limit {
			t.Fatalf("the table has %d flows of %d", before.entries, limit)
		}

		// It goes on past its count, within a bound, if the real hosts are not done by then.
		flood, began := r.start(int(100*syns), random), time.Now()
		for third := range int64(3) {
			r.await("the flood", func() bool { return r.fed.Load()-before.fed > third*syns/3 })
			dialing := r.measure()
			connect(proxiedService)
			for _, conn := range busy {
				must(t, lab.Bounce(ctx, conn, 20_000))
			}
			if served := r.measure(); served.evicted == dialing.evicted || flood.left.Load() <= 0 {
				t.Errorf("the real hosts were not served within the flood: from %+v to %+v", dialing, served)
			}
		}
		r.await("the flood", func() bool { return r.fed.Load()-before.fed >= syns })
		flood.left.Store(0)
		r.finish("the last answers", flood)
		took, after, resident := time.Since(began), r.measure(), residentBytes(t)

		fed, answered, evicted := after.fed-before.fed, after.synAcks-before.synAcks, after.evicted-before.evicted
		t.Logf("%d SYNs in %v (%.2f M/s): %d answered by cookie, %d evictions; resident memory from %d kB to %d kB",
			fed, took.Round(time.Millisecond), float64(fed)/took.Seconds()/1e6, answered, evicted, warm>>10, resident>>10)
		// A few sources repeat, and find their flow still there.
		if answered < syns/2 || evicted < syns/2*99/100 || after.entries != limit {
			t.Errorf("of %d SYNs, half should be answered and half evict a flow: from %+v to %+v", fed, before, after)
		}
		if resident > warm+residentSlack {
			t.Errorf("resident memory grew from %d to %d bytes", warm, resident)
		}
		r.pass(0, established, clientAck, serverAck)
		for _, conn := range silent {
			must(t, lab.Bounce(ctx, conn, 20_000))
		}
		r.wantOnlyRealTrafficOnDevices()
	})
}

// randomSYNs come from anywhere in 32.0.0.0/3, and go in turn to the proxy and to a plain rule.
func randomSYNs() func(*frame) {
	random, targets := rand.NewPCG(1, 2), [2]vector.Endpoint{endpoint(proxiedService), plainServer}
	return func(f *frame) {
		bits := random.Uint64()
		f.set(vector.NewEndpoint(32<<24|uint32(bits)>>3, uint16(bits>>32)|1024), targets[0], uint32(bits>>24), 0, vector.SYN)
		targets[0], targets[1] = targets[1], targets[0]
	}
}

type reading struct {
	entries               int
	fed, synAcks, evicted int64
}

func (r *router) measure() reading {
	r.t.Helper()
	now := reading{fed: r.fed.Load(), synAcks: r.synAck.Load()}
	for _, table := range show[struct{ Entries, Evicted int }](r, "show conntrack") {
		now.entries += table.Entries
		now.evicted += int64(table.Evicted)
	}
	return now
}

// wantOnlyRealTrafficOnDevices looks for a flow between memory and a device, which a leak would make.
func (r *router) wantOnlyRealTrafficOnDevices() {
	r.t.Helper()
	if leaks := show[struct{ Src string }](r, "show flows from memory to wan limit 5"); len(leaks) > 0 {
		r.t.Errorf("the flood has reached the real server from %v", leaks)
	}
}

// residentSlack allows for the Go runtime and the new connections. It is under a byte for each SYN.
const residentSlack = 8 << 20

func residentBytes(t *testing.T) int {
	t.Helper()
	debug.FreeOSMemory()
	text, err := os.ReadFile("/proc/self/statm")
	must(t, err)
	var size, resident int
	_, err = fmt.Sscan(string(text), &size, &resident)
	must(t, err)
	return resident * os.Getpagesize()
}
