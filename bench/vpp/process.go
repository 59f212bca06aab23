// Package vpp runs an installed VPP, to be measured beside weft. It is given no device of the machine's.
package vpp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Options says how VPP is started.
type Options struct {
	// Prefix is where it is installed.
	Prefix string
	// CPU is that of the main thread, which also forwards unless there are Workers.
	CPU     int
	Workers []int
	// Within, if set, runs a function in the network namespace that VPP is to have.
	Within func(func() error) error
}

// Process is a running VPP.
type Process struct {
	// Dir is a scratch directory that goes with it.
	Dir string
	// HugePages is false if the machine had too few free for its heap.
	HugePages bool
	PID       int

	prefix string
	kill   context.CancelFunc
	ended  chan struct{}
}

const heapMB = 4096

// startup sizes the tables for the largest scenarios, and loads only the plugins that any uses.
const startup = `unix { nodaemon cli-listen %[1]s/cli runtime-dir %[1]s }
api-segment { prefix %[2]s }
cpu { %[3]s }
statseg { size 1G }
memory { main-heap-size %[4]dM main-heap-page-size %[5]s }
buffers { buffers-per-numa 32768 }
ip6 { hash-buckets 262144 }
acl-plugin { connection count max 2000000 connection hash buckets 524288 }
plugins { path %[6]s plugin default { disable } %[7]s }
`

// Start starts VPP, and waits until it answers.
func Start(ctx context.Context, o Options) (_ *Process, err error) {
	plugins, _ := filepath.Glob(filepath.Join(o.Prefix, "lib*/*/vpp_plugins")) // the pattern is sound
	direct, _ := filepath.Glob(filepath.Join(o.Prefix, "lib*/vpp_plugins"))
	if plugins = append(plugins, direct...); len(plugins) == 0 {
		return nil, fmt.Errorf("VPP is not installed in %s: it has no lib/vpp_plugins", o.Prefix)
	}
	p := &Process{prefix: o.Prefix, HugePages: freeHugeMB() > heapMB+128, ended: make(chan struct{})}
	if p.Dir, err = os.MkdirTemp("", "weft-vpp"); err != nil {
		return nil, err
	}
	cpus, pages, enabled := fmt.Sprint("main-core ", o.CPU), "default", ""
	for i, cpu := range o.Workers {
		cpus += [...]string{" corelist-workers ", ","}[min(i, 1)] + strconv.Itoa(cpu)
	}
	if p.HugePages {
		pages = "default-hugepage"
	}
	for _, name := range []string{"acl", "nat", "memif", "af_xdp", "vxlan"} {
		enabled += "plugin " + name + "_plugin.so { enable } "
	}
	config := fmt.Sprintf(startup, p.Dir, filepath.Base(p.Dir), cpus, heapMB, pages, plugins[0], enabled)
	if err := p.launch(ctx, config, o.Within); err != nil {
		p.Stop()
		return nil, err
	}
	return p, nil
}

func (p *Process) launch(ctx context.Context, config string, within func(func() error) error) error {
	ctx, p.kill = context.WithCancel(ctx)
	path := filepath.Join(p.Dir, "startup.conf")
	var log strings.Builder
	cmd := exec.CommandContext(ctx, filepath.Join(p.prefix, "bin/vpp"), "-c", path)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &log, &log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	// SIGTERM lets it remove its shared memory.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	if within == nil {
		within = func(do func() error) error { return do() }
	}
	var outcome error
	started := make(chan int, 1)
	go func() {
		defer close(p.ended)
		runtime.LockOSThread() // VPP dies with the thread that started it
		outcome = cmp.Or(os.WriteFile(path, []byte(config), 0o600), within(func() error {
			if err := cmd.Start(); err != nil {
				return err
			}
			started <- cmd.Process.Pid
			return cmd.Wait()
		}))
	}()
	for deadline := time.After(time.Minute); ; {
		select {
		case <-p.ended:
			return errors.Join(errors.New("VPP did not start: "+log.String()), outcome)
		case <-deadline:
			_, err := p.Ctl(ctx, "show version")
			return errors.Join(errors.New("VPP did not answer"), err)
		case <-time.After(100 * time.Millisecond):
		}
		if out, err := p.Ctl(ctx, "show version"); err == nil && strings.Contains(out, "vpp") {
			p.PID = <-started
			return nil
		}
	}
}

func freeHugeMB() int {
	text, _ := os.ReadFile("/proc/meminfo") // without it there are none
	number := func(name string) (n int) {
		if m := regexp.MustCompile(name + `: +(\d+)`).FindSubmatch(text); m != nil {
			n, _ = strconv.Atoi(string(m[1]))
		}
		return n
	}
	return number("HugePages_Free") * number("Hugepagesize") >> 10
}

// Ctl runs one command, and returns what it prints.
func (p *Process) Ctl(ctx context.Context, line string) (string, error) {
	out, err := exec.CommandContext(ctx, filepath.Join(p.prefix, "bin/vppctl"), "-s", filepath.Join(p.Dir, "cli"), line).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("vppctl %.80s: %w: %s", line, err, out)
	}
	return strings.ReplaceAll(string(out), "\r", ""), nil
}

// complaint finds an error in what VPP prints, since its exit status does not say.
var complaint = regexp.MustCompile(`(?i)error|unknown|fail|invalid|not found|please|expected`)

// Exec runs a script of commands that have little to say, and returns how long VPP took.
func (p *Process) Exec(ctx context.Context, script string) (time.Duration, error) {
	path := filepath.Join(p.Dir, "script")
	if err := os.WriteFile(path, []byte(script), 0o600); err != nil {
		return 0, err
	}
	began := time.Now()
	out, err := p.Ctl(ctx, "exec "+path)
	if complaint.MatchString(out) {
		err = fmt.Errorf("VPP refused a command: %.300s", out)
	}
	return time.Since(began), err
}

// Paused runs do while VPP, whose workers spin, stands still.
func (p *Process) Paused(do func()) {
	_ = syscall.Kill(p.PID, syscall.SIGSTOP) // if it has died, its next command says so
	do()
	_ = syscall.Kill(p.PID, syscall.SIGCONT)
}

// Stop ends VPP.
func (p *Process) Stop() {
	p.kill()
	<-p.ended
	_ = os.RemoveAll(p.Dir)
}
