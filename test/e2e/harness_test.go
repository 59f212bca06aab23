// Package e2e drives the real binary as its users do. Live traffic stays within network namespaces
// that the tests make.
package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	_ "weft/bench" // what the binary is made of, so that a change to it voids cached results
	_ "weft/cli"
	_ "weft/nodes"
	"weft/test/lab"
	"weft/test/needs"
)

// patience bounds every wait. It is reached only by a test that fails, however busy the machine.
const patience = time.Minute

// nobody is a user and a group without privileges.
const nobody = 65534

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "weft-e2e")
	if err == nil {
		binary = filepath.Join(dir, "weft")
		err = errors.Join(build(), os.Chmod(dir, 0o755), os.Chmod(binary, 0o755)) // other users run it too
	}
	status := 1
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	} else {
		status = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

func raced() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// build gives the binary the race detector if the tests have it.
func build() error {
	c := exec.Command("go", "build", "-buildvcs=false", fmt.Sprint("-race=", raced()), "-o", binary, "weft/cmd/weft")
	c.Stderr = os.Stderr
	// The detector would otherwise wait a second at every exit.
	return errors.Join(c.Run(), os.Setenv("GORACE", "atexit_sleep_ms=0"))
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func patiently(t *testing.T) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience) // clean-ups use it too
	t.Cleanup(cancel)
	return ctx
}

// eventually repeats a check until it passes, and reports its last error if it never does.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func decode[T any](t *testing.T, document string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(document), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, document)
	}
	return value
}

// openDir makes a directory that any user can write, with a path short enough for a socket.
func openDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp(filepath.Dir(binary), "") //nolint:usetesting // t.TempDir is private, and has a long path
	must(t, err, os.Chmod(dir, 0o777))
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// file writes a file in a new directory, and returns its path.
func file[T string | []byte](t *testing.T, name string, content T) string {
	t.Helper()
	path := filepath.Join(openDir(t), name)
	must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

// launch says how weft is started. With the zero value, that is just as the tests were.
type launch struct {
	host         *lab.Host
	user         *syscall.Credential
	capabilities []uintptr
	dir, stdin   string
	env          []string // beside that of the tests
}

func asNobody(groups ...uint32) *syscall.Credential {
	return &syscall.Credential{Uid: nobody, Gid: nobody, Groups: groups}
}

func (l launch) prepare(c *exec.Cmd) {
	if c.SysProcAttr == nil {
		c.SysProcAttr = &syscall.SysProcAttr{}
	}
	c.SysProcAttr.Credential, c.SysProcAttr.AmbientCaps = l.user, l.capabilities
	c.Env = append(os.Environ(), l.env...)
	if c.Dir = l.dir; c.Dir == "" {
		c.Dir = filepath.Dir(binary)
	}
}

// outcome is how a run of weft ended.
type outcome struct {
	t              *testing.T
	args           []string
	stdout, stderr string
	status         int
}

// weft runs the program to its end.
func weft(t *testing.T, args ...string) outcome {
	t.Helper()
	return launch{}.weft(t, args...)
}

func (l launch) weft(t *testing.T, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	c := exec.CommandContext(patiently(t), binary, args...)
	c.Stdin, c.Stdout, c.Stderr = strings.NewReader(l.stdin), &stdout, &stderr
	l.prepare(c)
	run := c.Run
	if l.host != nil {
		run = func() error { return l.host.Do(c.Run) }
	}
	if err := run(); c.ProcessState == nil {
		t.Fatal(err)
	}
	return outcome{t, args, stdout.String(), stderr.String(), c.ProcessState.ExitCode()}
}

func (o outcome) String() string {
	return fmt.Sprintf("weft %q ended with status %d\n%s%s", o.args, o.status, o.stdout, o.stderr)
}

// succeeds returns the standard output.
func (o outcome) succeeds() string {
	o.t.Helper()
	if o.status != 0 || o.stderr != "" {
		o.t.Fatal(o)
	}
	return o.stdout
}

// fails wants an orderly failure, with these parts in its message. It returns the standard output.
func (o outcome) fails(parts ...string) string {
	o.t.Helper()
	if o.status != 1 || o.stderr == "" {
		o.t.Fatal(o)
	}
	wantText(o.t, o.stderr, parts...)
	return o.stdout
}

type daemon struct {
	*lab.Daemon
	t       *testing.T
	stopped bool
}

// start runs a daemon until the test ends.
func start(t *testing.T, config string, flags ...string) *daemon {
	t.Helper()
	return launch{}.start(t, config, flags...)
}

func (l launch) start(t *testing.T, config string, flags ...string) *daemon {
	t.Helper()
	process, err := lab.NewDaemon(binary, openDir(t), config, flags...)
	must(t, err)
	l.prepare(process.Cmd)
	must(t, process.Start(patiently(t), l.host))
	d := &daemon{Daemon: process, t: t}
	t.Cleanup(func() {
		if t.Failed() && !d.stopped {
			state, _ := d.Ctl(patiently(t), "show interface\nshow errors\nshow ip neighbors")
			t.Log("\n" + state + d.Log())
		}
		d.stop()
	})
	return d
}

// stop sends SIGTERM, and wants a clean end.
func (d *daemon) stop() {
	d.t.Helper()
	if d.stopped {
		return
	}
	d.stopped = true
	if err := d.Stop(syscall.SIGTERM); err != nil || strings.Contains(d.Log(), "panic") {
		d.t.Errorf("the daemon did not end cleanly: %v\n%s", err, d.Log())
	}
}

// kill leaves the daemon no chance to clear up.
func (d *daemon) kill() {
	d.stopped = true
	_ = d.Stop(syscall.SIGKILL) // which it reports
}

func (d *daemon) ctl(args ...string) outcome {
	d.t.Helper()
	return d.ctlAs(launch{}, args...)
}

func (d *daemon) ctlAs(l launch, args ...string) outcome {
	d.t.Helper()
	return l.weft(d.t, append([]string{"ctl", "--socket", d.Socket}, args...)...)
}

// script gives the daemon lines on standard input.
func (d *daemon) script(lines ...string) outcome {
	d.t.Helper()
	return d.ctlAs(launch{stdin: strings.Join(lines, "\n")})
}

// show returns the rows of a command's JSON.
func show[Row any](d *daemon, command string) []Row {
	d.t.Helper()
	return decode[[]Row](d.t, d.ctl("--json", command).succeeds())
}

type interfaceRow struct {
	Name, State, MAC, Mode string
	MTU, Queues            int
	Rx                     int `json:"rx_packets"`
	Tx                     int `json:"tx_packets"`
	Missed                 int `json:"rx_missed"`
}

type flowRow struct {
	Proto, Src, Dst, State string
	Sport, Dport           int
	Packets, Bytes         int
	ReplyPackets           int `json:"reply_packets"`
	ReplyBytes             int `json:"reply_bytes"`
	Worker                 int
}

type errorRow struct {
	Node, Reason string
	Count        int
}

type packetsRow struct{ Received, Generated, Sent, Consumed, Dropped, Held int }

func (d *daemon) link(name string) interfaceRow {
	d.t.Helper()
	return show[interfaceRow](d, "show interface "+name)[0]
}

// awaitLink waits until `show interface` gives a state, and a mode with these words in it.
func (d *daemon) awaitLink(name, state, mode string) {
	d.t.Helper()
	eventually(d.t, func() error {
		if link := d.link(name); link.State != state || !strings.Contains(link.Mode, mode) {
			return fmt.Errorf("got %+v, want state %q and mode %q", link, state, mode)
		}
		return nil
	})
}

// wantNoLeak deletes every interface, after which no buffer may be in use nor any packet unaccounted for.
func (d *daemon) wantNoLeak() {
	d.t.Helper()
	for _, link := range show[interfaceRow](d, "show interface") {
		d.ctl("delete interface " + link.Name).succeeds()
	}
	eventually(d.t, func() error {
		type buffersRow struct {
			Size  int
			InUse int `json:"in_use"`
		}
		for _, row := range show[buffersRow](d, "show buffers") {
			if row.InUse != 0 {
				return fmt.Errorf("buffers are still in use: %+v", row)
			}
		}
		if p := show[packetsRow](d, "show packets")[0]; p.Received+p.Generated != p.Sent+p.Consumed+p.Dropped {
			return fmt.Errorf("packets do not add up: %+v", p)
		}
		return nil
	})
}

// network is a client, a router and a server. It takes root.
type network struct {
	*lab.Network
	t *testing.T
}

func newNetwork(t *testing.T, queues int) network {
	t.Helper()
	needs.Root(t)
	n, err := lab.NewNetwork(queues)
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	return network{n, t}
}

// route starts a daemon on the router, with [lab.Routing] and more.
func (n network) route(more string, flags ...string) *daemon {
	n.t.Helper()
	d := launch{host: n.Router}.start(n.t, lab.Routing+more, flags...)
	d.awaitLink("lan", "up", "")
	d.awaitLink("wan", "up", "")
	return d
}

// run runs a program on a host, and returns what it printed.
func (n network) run(host *lab.Host, program string, args ...string) string {
	n.t.Helper()
	out, err := host.Run(patiently(n.t), program, args...)
	if err != nil {
		n.t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return out
}

// wantTraffic wants TCP to get from the client to the server, in both IP versions. A host refuses
// to send for a moment after its link has changed, so it tries again.
func (n network) wantTraffic() {
	n.t.Helper()
	for _, v := range versions() {
		eventually(n.t, func() error { return lab.Transfer(patiently(n.t), n.Client, n.Server, v.serverPort(0), 100_000) })
	}
}

// version is the network's addresses in one IP version.
type version struct{ name, client, lan, wan, server string }

func versions() []version {
	return []version{
		{"IPv4", lab.Client4, "10.0.0.1", "198.18.0.1", lab.Server4},
		{"IPv6", lab.Client6, "2001:db8:1::1", "2001:db8:2::1", lab.Server6},
	}
}

func (v version) serverPort(port int) string { return endpoint(v.server, port) }

func endpoint(address string, port int) string {
	if strings.Contains(address, ":") {
		address = "[" + address + "]"
	}
	return fmt.Sprint(address, ":", port)
}
