package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"weft/test/lab"
)

// BenchmarkRoutesFromLinux gives the kernel a full table as fast as it can take it, which is several
// times as fast as BIRD does, and reports how long after the last route all are in use.
func BenchmarkRoutesFromLinux(b *testing.B) {
	check := func(errs ...error) {
		if err := errors.Join(errs...); err != nil {
			b.Fatal(err)
		}
	}
	host, err := lab.NewHost()
	if err != nil {
		b.Skip("it needs root")
	}
	defer host.Close()
	d, err := lab.NewDaemon(binary, b.TempDir(), "create loopback interface name wan\nset interface state wan up\nlcp create wan host-if wan0\n")
	check(err, d.Start(b.Context(), host))
	defer func() { check(d.Stop(syscall.SIGTERM)) }()
	check(host.AddAddress("wan0", "198.18.0.1/24"))
	await := func(what string, done func(routes int) bool) (routes int) {
		for deadline := time.Now().Add(2 * patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
			var rows []struct{ Routes int }
			out, err := d.Ctl(b.Context(), "--json", "show ip fib summary")
			if check(err, json.Unmarshal([]byte(out), &rows)); done(rows[0].Routes) {
				return rows[0].Routes
			}
		}
		b.Fatalf("%s has not arrived\n%s", what, d.Log())
		return 0
	}
	own, table := await("the address", func(n int) bool { return n >= 3 }), fullTable(1_000_000)
	measure := func(what string, want int, change func() error) {
		began := time.Now()
		check(change())
		reached := time.Now()
		await(what, func(n int) bool { return n == want })
		b.ReportMetric(reached.Sub(began).Seconds(), what+"-in-linux-s")
		b.ReportMetric(time.Since(reached).Seconds(), what+"-lag-s")
	}
	for b.Loop() {
		measure("load", own+len(table), func() error { return changeRoutes(host, unix.RTM_NEWROUTE, table) })
		measure("withdrawal", own+len(table)-1, func() error { return changeRoutes(host, unix.RTM_DELROUTE, table[:1]) })
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", d.Process.Pid))
		var kB float64
		_, heap, _ := strings.Cut(string(status), "RssAnon:")
		_, errScan := fmt.Sscan(heap, &kB)
		check(err, errScan)
		b.ReportMetric(kB/1024, "private-MiB")
		measure("flap", own, func() error { return errors.Join(host.SetLink("wan0", false), host.SetLink("wan0", true)) })
	}
	b.ReportMetric(float64(strings.Count(d.Log(), "messages were lost")), "overruns")
}

// fullTable returns distinct prefixes in no order, most of them of 24 bits as on the Internet.
func fullTable(size int) (table []netip.Prefix) {
	random, seen := rand.New(rand.NewPCG(1, 2)), map[netip.Prefix]bool{}
	for len(table) < size {
		addr := netip.AddrFrom4([4]byte{byte(1 + random.IntN(126)), byte(random.Uint32()), byte(random.Uint32())})
		if p, _ := addr.Prefix(min(19+random.IntN(12), 24)); !seen[p] {
			table, seen[p] = append(table, p), true
		}
	}
	return table
}

func changeRoutes(host *lab.Host, action int, prefixes []netip.Prefix) error {
	return host.Do(func() error {
		fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		for chunk := range slices.Chunk(prefixes, 1000) {
			var batch []byte
			for _, p := range chunk {
				request, route := nl.NewNetlinkRequest(action, unix.NLM_F_CREATE), nl.NewRtMsg()
				route.Family, route.Dst_len = unix.AF_INET, uint8(p.Bits())
				request.AddData(route)
				request.AddData(nl.NewRtAttr(unix.RTA_DST, p.Addr().AsSlice()))
				request.AddData(nl.NewRtAttr(unix.RTA_GATEWAY, []byte{198, 18, 0, 2 + p.Addr().As4()[2]%8}))
				batch = append(batch, request.Serialize()...)
			}
			if _, err := unix.Write(fd, batch); err != nil { // Linux has done them all when this returns
				return err
			}
		}
		return nil
	})
}
