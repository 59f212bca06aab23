package client

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	childMark = "WEFT_PROCESS"
	// silence is how long a process may say nothing before it is taken to be stuck.
	silence = 3 * probePatience
)

// Process is a running client, as the daemon sees it.
type Process struct {
	cmd      *exec.Cmd
	to, from *os.File
	reports  *gob.Decoder
	stderr   opening

	mu      sync.Mutex
	batches *gob.Encoder
}

// Start runs this very program as the client, off the given CPUs if there are others.
func Start(access *Access, avoid []int) (*Process, error) {
	if os.Getenv(childMark) != "" { // it would start itself without end
		return nil, errors.New("this program does not run its features' processes; it must call cli.Main")
	}
	stdin, to, errIn := os.Pipe()
	from, stdout, errOut := os.Pipe()
	defer stdin.Close()
	defer stdout.Close()
	// The link leads to the running program even after its file has been replaced.
	p := &Process{cmd: exec.Command("/proc/self/exe", "process", Name), to: to, from: from, reports: gob.NewDecoder(from), batches: gob.NewEncoder(to)}
	p.cmd.Args[0], p.cmd.Dir, p.cmd.Env = os.Args[0], "/", environment()
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = stdin, stdout, &p.stderr
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // the terminal is one of the daemon's privileges
	err := cmp.Or(errIn, errOut)
	if err == nil {
		err = startConfined(p.cmd, avoid)
	}
	if err != nil {
		_, _ = to.Close(), from.Close()
		return nil, fmt.Errorf("cannot start the client: %w", err)
	}
	p.mu.Lock() // no batch may come first
	go func() {
		defer p.mu.Unlock()
		_ = p.batches.Encode(access) // Next finds out
	}()
	return p, nil
}

func environment() []string {
	env := []string{childMark + "=" + Name, "GOMAXPROCS=2"}
	for _, name := range []string{"SSL_CERT_FILE", "SSL_CERT_DIR", "GODEBUG", "GORACE"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Send gives the process a batch. If that fails, so will [Process.Next].
func (p *Process) Send(b Batch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.batches.Encode(b) != nil {
		p.Stop()
	}
}

// Next waits for a report. After an error, which says why, the process is gone.
func (p *Process) Next() (r Report, err error) {
	_ = p.from.SetReadDeadline(time.Now().Add(silence)) // it fails only after Stop
	if err = p.reports.Decode(&r); err == nil {
		return r, nil
	}
	p.Stop()
	ended := make(chan error, 1)
	go func() { ended <- p.cmd.Wait() }()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return r, fmt.Errorf("the client has said nothing for %v", silence)
	}
	select {
	case err = <-ended:
		words, _, _ := strings.Cut(p.stderr.text.String(), "\n")
		return r, errors.New(strings.TrimSuffix(fmt.Sprintf("the client has ended: %v: %s", err, words), ": "))
	case <-time.After(time.Second):
		return r, errors.New("the client has been let go")
	}
}

// Stop ends the process, from any goroutine.
func (p *Process) Stop() {
	_ = p.cmd.Process.Kill() // that of another user needs CAP_KILL; without that, the end of its input ends it
	_, _ = p.to.Close(), p.from.Close()
}

// opening keeps the start of what is written to it.
type opening struct{ text bytes.Buffer }

func (o *opening) Write(b []byte) (int, error) {
	o.text.Write(b[:min(len(b), 500-o.text.Len())])
	return len(b), nil
}
