package e2e

import (
	encoding "encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"weft/test/lab"
	"weft/test/packets"
)

const (
	// gateway passes nothing of a connection that it does not know, and would pick another port for it.
	gateway       = masquerade + "firewall add permit\n"
	gatewayBlocks = gateway + "set nat44 port-block size 64\n"
)

// echoed returns a connection to a server that sends everything back.
func (n network) echoed(address string) net.Conn {
	n.t.Helper()
	listener := n.listen(n.Server, endpoint(address, 0))
	go lab.Echo(listener)
	conn, err := n.Client.Dial(patiently(n.t), "tcp", listener.Addr().String())
	must(n.t, err)
	n.t.Cleanup(func() { _ = conn.Close() })
	must(n.t, lab.Bounce(patiently(n.t), conn, 1000))
	return conn
}

// blockLines returns the lines about blocks in all files of their log.
func blockLines(t *testing.T, stateDir string) (lines []string) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(stateDir, "port-blocks", "*"))
	must(t, err)
	for _, path := range paths {
		lines = append(lines, slices.Collect(strings.Lines(string(read(t, path))))[1:]...)
	}
	return lines
}

func wantOneOpenBlock(t *testing.T, stateDir string) {
	t.Helper()
	eventually(t, func() error {
		if lines := blockLines(t, stateDir); len(lines) != 1 || !strings.Contains(lines[0], `"end":null`) {
			return fmt.Errorf("the log of blocks has %q, want one line without an end", lines)
		}
		return nil
	})
}

// awaitSaved returns once the state file has all that happened before the call.
func awaitSaved(t *testing.T, stateDir string) {
	t.Helper()
	var sizes []int64
	eventually(t, func() error {
		info, err := os.Stat(filepath.Join(stateDir, "state"))
		if err == nil && !slices.Contains(sizes, info.Size()) {
			sizes = append(sizes, info.Size())
		}
		if len(sizes) < 3 { // the round that made the second may have begun too early
			return errors.Join(errors.New("the state file does not grow"), err)
		}
		return nil
	})
}

func TestConnectionsSurviveARestart(t *testing.T) {
	for name, end := range map[string]func(*daemon){"stop": (*daemon).stop, "kill": (*daemon).kill} {
		t.Run(name, func(t *testing.T) {
			n, dir := newNetwork(t, 2), openDir(t)
			d := n.route(gatewayBlocks, "--state-dir", dir)
			conns := []net.Conn{n.echoed(lab.Server4), n.echoed(lab.Server6)}
			bounce := func(conn net.Conn) error { return lab.Bounce(patiently(t), conn, 2<<20) }
			for _, workers := range []string{"2", "1"} {
				if name == "kill" {
					awaitSaved(t, dir)
				}
				must(t, bounce(conns[0]), bounce(conns[1])) // which takes the windows far from those in the file
				busy := keepUp(t, func(int) error { return bounce(conns[0]) })
				d.ctl("show flows").succeeds() // so that the transfer is under way
				end(d)
				d = n.route(gatewayBlocks, "--state-dir", dir, "--workers", workers)
				if flows := show[flowRow](d, "show flows state established"); len(flows) != len(conns) {
					t.Fatalf("restored %+v", flows)
				}
				busy()
				must(t, bounce(conns[0]), bounce(conns[1]))
				for _, row := range show[errorRow](d, "show errors") {
					if strings.HasPrefix(row.Reason, "invalid") && row.Node == "tcp" {
						t.Errorf("good packets were dropped: %+v", row)
					}
				}
				wantOneOpenBlock(t, dir)
			}
		})
	}
}

func TestStateDirectoryIsGuarded(t *testing.T) {
	dir := openDir(t)
	run := func() outcome { return weft(t, "run", "--socket", filepath.Join(openDir(t), "s"), "--state-dir", dir) }
	d := start(t, "", "--state-dir", dir)
	run().fails("another weft is using the state directory")
	d.stop()

	path := filepath.Join(dir, "state")
	saved := read(t, path)
	weft(t, "run", file(t, "bad.conf", "nonsense"), "--socket", filepath.Join(openDir(t), "s"), "--state-dir", dir).fails("bad.conf:1")
	if !slices.Equal(read(t, path), saved) {
		t.Error("a daemon that did not start has changed the state")
	}

	must(t, os.WriteFile(path, saved[:len(saved)/3], 0o600))
	wantText(t, start(t, "", "--state-dir", dir).Log(), "set aside", "state.damaged-", "cut short")
}

func TestReplayGoesOnOnlyFromAStateDirectory(t *testing.T) {
	out := packets.Between(lab.Client4+":4000", lab.Server4+":53")
	config, dir := file(t, "weft.conf", lab.Routing+"firewall add permit from lan to wan\n"), openDir(t)
	query := "lan=" + file(t, "query.pcap", packets.Capture(packets.Spaced(out.UDP(nil))...))
	answer := "wan=" + file(t, "answer.pcap", packets.Capture(packets.Spaced(out.Reversed().UDP(nil))...))
	flows := func(args ...string) []flowRow {
		return decode[[]flowRow](t, weft(t, append([]string{"replay", config, "--json", "-e", "show flows", "--in"}, args...)...).stdout)
	}
	flows(query)
	if got := flows(answer); len(got) != 0 {
		t.Errorf("without a directory: %+v", got)
	}
	flows(query, "--state-dir", dir)
	if got := flows(answer, "--state-dir", dir); len(got) != 1 || got[0].Packets != 1 || got[0].ReplyPackets != 1 {
		t.Errorf("with a directory: %+v", got)
	}
}

// takeOver returns the daemon's successor, once the daemon has ended by itself.
func (l launch) takeOver(d *daemon, config string, flags ...string) *daemon {
	t := d.t
	t.Helper()
	process, err := lab.NewDaemon(binary, openDir(t), config, append(flags, "--takeover", "--socket", d.Socket)...)
	must(t, err)
	if process.Socket = d.Socket; config == "" {
		process.Args = slices.Delete(process.Args, 2, 3)
	}
	l.prepare(process.Cmd)
	must(t, process.Start(patiently(t), l.host))
	next := &daemon{Daemon: process, t: t}
	t.Cleanup(next.stop)
	d.stopped = true
	if err := d.Stop(syscall.Signal(0)); err != nil {
		t.Fatalf("%v\n%s\n%s", err, d.Log(), next.Log())
	}
	next.ctl("show packets").succeeds()
	return next
}

// keepUp repeats a step until the function that it returns is called, which says how often.
func keepUp(t *testing.T, step func(i int) error) (finish func() int) {
	t.Helper()
	stop, done := make(chan struct{}), make(chan error, 1)
	var steps int
	go func() {
		var err error
		for deadline := time.Now().Add(5 * patience); err == nil && t.Context().Err() == nil && time.Now().Before(deadline); steps++ {
			select {
			case <-stop:
				done <- nil
				return
			default:
				err = step(steps)
			}
		}
		done <- errors.Join(errors.New("the traffic has ended early"), err)
	}()
	return func() int {
		t.Helper()
		close(stop)
		must(t, <-done)
		return steps
	}
}

// numbered bounces datagrams off the server, each of which must come back, in order. So few are on
// their way at once that a busy machine loses none.
func (n network) numbered() (finish func() int) {
	const inFlight = 32
	server, err := n.Server.ListenUDP(patiently(n.t), lab.Server4+":7")
	must(n.t, err)
	client, err := n.Client.Dial(patiently(n.t), "udp", lab.Server4+":7")
	must(n.t, err)
	n.t.Cleanup(func() { must(n.t, server.Close(), client.Close()) })
	go func() {
		var first string
		for packet := make([]byte, 8); ; {
			_, from, err := server.ReadFrom(packet)
			if err != nil {
				return
			}
			if first == "" {
				first = from.String()
			}
			if from.String() == first { // from another outside port it counts as lost
				_, _ = server.WriteTo(packet, from)
			}
		}
	}()
	return keepUp(n.t, func(i int) error {
		packet := make([]byte, 8)
		if _, err := client.Write(encoding.BigEndian.AppendUint64(nil, uint64(i))); err != nil || i < inFlight {
			return err
		}
		if err := client.SetReadDeadline(time.Now().Add(patience / 2)); err != nil {
			return err
		}
		if _, err := client.Read(packet); err != nil || encoding.BigEndian.Uint64(packet) != uint64(i-inFlight) {
			return errors.Join(fmt.Errorf("got datagram %x, want %x", packet, i-inFlight), err)
		}
		return nil
	})
}

// segments returns how many TCP segments a host has sent and received.
func segments(t *testing.T, host *lab.Host) (sent, received int) {
	t.Helper()
	var text []byte
	must(t, host.Do(func() (err error) {
		text, err = os.ReadFile("/proc/thread-self/net/snmp")
		return err
	}))
	var rows [][]string
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, "Tcp:") {
			rows = append(rows, strings.Fields(line))
		}
	}
	count := func(name string) int { return decode[int](t, rows[1][slices.Index(rows[0], name)]) }
	return count("OutSegs") + count("RetransSegs"), count("InSegs")
}

// underTraffic runs TCP and numbered UDP throughout a function, and wants no packet of either lost.
func (n network) underTraffic(during func()) {
	t := n.t
	t.Helper()
	conn := n.echoed(lab.Server4)
	datagrams, pieces := n.numbered(), keepUp(t, func(int) error { return lab.Bounce(patiently(t), conn, 64<<10) })
	during()
	t.Logf("%d datagrams and %d kB each way", datagrams(), 64*pieces())
	eventually(t, func() error {
		clientSent, clientGot := segments(t, n.Client)
		if serverSent, serverGot := segments(t, n.Server); clientSent != serverGot || serverSent != clientGot {
			return fmt.Errorf("%d of %d segments went out, and %d of %d came back", serverGot, clientSent, clientGot, serverSent)
		}
		return nil
	})
}

func TestTakeoversLoseNoPacket(t *testing.T) {
	n, dir := newNetwork(t, 2), openDir(t)
	d := n.route(gatewayBlocks, "--state-dir", dir)
	n.underTraffic(func() {
		for i, workers := range []string{"1", "2", "3", "1", "2"} {
			config := [...]string{lab.Routing + gatewayBlocks, ""}[i%2]
			d = launch{host: n.Router}.takeOver(d, config, "--state-dir", dir, "--workers", workers)
			wantText(t, d.Log(), "kind=neighbors", "kind=flows")
			_, gap, _ := strings.Cut(d.Log(), "gap=")
			t.Log("gap of", strings.Fields(gap)[0])
		}
	})
	if missed := d.link("lan").Missed + d.link("wan").Missed; missed != 0 {
		t.Errorf("the kernel has missed %d packets", missed)
	}
	wantOneOpenBlock(t, dir)
	d.wantNoLeak()
	d.stop()
	if _, err := os.Stat(d.Socket); err == nil {
		t.Error("the last daemon has left the socket")
	}
}

func TestAFailedTakeoverChangesNothing(t *testing.T) {
	n, dir := newNetwork(t, 2), openDir(t)
	d := n.route(gatewayBlocks, "--state-dir", dir, "--group", fmt.Sprint(nobody))
	try := func(l launch, config string, flags ...string) outcome {
		return l.weft(t, append([]string{"run", file(t, "new.conf", config), "--takeover", "--socket", d.Socket, "--state-dir", dir}, flags...)...)
	}
	good, router := lab.Routing+gatewayBlocks, launch{host: n.Router}
	n.underTraffic(func() {
		try(router, good+"nonsense").fails("new.conf:")
		try(router, good+"create interface af_xdp host-if missing").fails("no Linux device")
		try(router, good, "--buffers", "50000").fails("to change --buffers, stop and start")
		try(router, good, "--cpus", "1000").fails("cannot pin")
		try(router, good, "--state-dir", openDir(t)).fails("give the --state-dir that the running daemon has")
		try(launch{host: n.Client}, good).fails("network namespace")
		try(launch{host: n.Router, user: asNobody()}, good).fails("only root and the daemon's own user")
	})
	wantOneOpenBlock(t, dir)
	if rows := show[struct{ End string }](d, "show nat44 owner "+natAddress+" "+fmt.Sprint(decode[struct {
		First int `json:"first_port"`
	}](t, blockLines(t, dir)[0]).First)); rows[len(rows)-1].End != "" {
		t.Errorf("the block seems to have ended: %+v", rows)
	}
	d.wantNoLeak()
}

func TestTakeoverFollowsTheNewConfiguration(t *testing.T) {
	n := newNetwork(t, 2)
	withoutWan, _, _ := strings.Cut(lab.Routing, "\n")
	router := launch{host: n.Router}
	d := router.start(t, withoutWan)
	d.ctl("create interface pcap name unsaved").succeeds()

	d = router.takeOver(d, "")
	d.link("unsaved")

	d = router.takeOver(d, lab.Routing) // which attaches a device while the other daemon runs
	d.ctl("show interface unsaved").fails("no interface")
	n.wantTraffic()

	d = router.takeOver(d, withoutWan)
	d.ctl("create interface af_xdp host-if eth2").succeeds() // so it was given back
	d.wantNoLeak()
}

func TestTakeoverOpensFilesAndMemifAfterwards(t *testing.T) {
	dir := openDir(t)
	memif := func(role string) string {
		return fmt.Sprintf("create memif socket id 1 filename %s/memif\ncreate interface memif socket-id 1 %s name link\nset interface state link up\n", dir, role)
	}
	config := memif("master") + "create interface pcap name files out " + dir + "/out.pcap\nset interface state files up\n"
	d, peer := start(t, config), start(t, memif("slave"))
	d.awaitLink("link", "up", "")

	d = launch{}.takeOver(d, config+"create interface pcap name broken in "+dir+"/missing\n")
	d.awaitLink("link", "up", "")
	peer.awaitLink("link", "up", "")
	d.awaitLink("files", "up", "")
	wantText(t, d.Log(), "cannot open a device", "missing")
	d.wantNoLeak()
}

func TestTakeoverNeedsADaemon(t *testing.T) {
	weft(t, "run", "--takeover", "--socket", filepath.Join(openDir(t), "s")).fails("no daemon to take over")
}

func TestTakeoverRefusesAnEmptyFile(t *testing.T) {
	d := start(t, "create interface pcap name old")
	weft(t, "run", file(t, "empty.conf", "# to be written\n"), "--takeover", "--socket", d.Socket).fails("no configuration in it")
	d.link("old")
}

func TestTakeoverWaitsForAConfirmation(t *testing.T) {
	d := start(t, "create interface pcap name old")
	d.ctl("config apply " + file(t, "new.conf", "create interface pcap name new") + " confirm 1h").succeeds()
	weft(t, "run", "--takeover", "--socket", d.Socket).fails("awaits `config confirm`")
	d.ctl("config confirm").succeeds()

	d = launch{}.takeOver(d, "")
	d.link("new")
	must(t, d.Process.Signal(syscall.SIGHUP)) // which applies the first daemon's file
	eventually(t, func() error {
		_, err := d.Ctl(patiently(t), "show interface old")
		return err
	})
}

func TestAMillionFlowsAreRestoredAndTakenOver(t *testing.T) {
	flows := 1_000_000
	if testing.Short() {
		flows = 10_000
	}
	const carrier = masquerade + "nat44 add address 192.0.2.0/26\nset nat44 port-block size 512\nfirewall add permit\n"
	n, dir := newNetwork(t, 2), openDir(t)
	queries, now := make([]packets.Timed, flows), time.Now()
	for i := range queries {
		queries[i] = packets.Timed{At: now, Frame: packets.Between(endpoint(fmt.Sprint("10.0.0.", 3+i%250), 1+i/250), lab.Server4+":53").UDP(nil)}
	}
	replay := weft(t, "replay", file(t, "weft.conf", lab.Routing+carrier), "--in", "lan="+file(t, "in.pcap", packets.Capture(queries...)), "--state-dir", dir)
	replay.succeeds()

	d := n.route(carrier, "--state-dir", dir)
	wantText(t, d.Log(), fmt.Sprintf("kind=flows records=%d skipped=0", flows))
	n.underTraffic(func() {
		d = launch{host: n.Router}.takeOver(d, "", "--state-dir", dir, "--workers", "2")
	})
	entries := 0
	for _, row := range show[struct{ Entries int }](d, "show conntrack") {
		entries += row.Entries
	}
	if entries < flows+2 {
		t.Errorf("%d flows are left", entries)
	}
	t.Log(d.Log())
}
