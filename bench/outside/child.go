package outside

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"weft/bench/outside/generator"
	"weft/test/lab"
)

// within runs a function in a host's namespace, or here if there is none.
func within(host *lab.Host, do func() error) error {
	if host == nil {
		return do()
	}
	return host.Do(do)
}

// child is this program again, in a hidden role and on one CPU.
type child struct {
	*exec.Cmd
	requests *json.Encoder
	replies  *json.Decoder
	log      bytes.Buffer
	ended    chan struct{}
}

func (b *bench) startChild(ctx context.Context, host *lab.Host, cpu int, args ...string) (*child, error) {
	c := &child{Cmd: exec.CommandContext(ctx, b.binary, append([]string{commandName}, args...)...), ended: make(chan struct{})}
	// With one processor and no collector, the runtime leaves a spinning goroutine on its thread.
	c.Env = append(os.Environ(), "GOMAXPROCS=1", "GOGC=off", "GODEBUG=asyncpreemptoff=1")
	c.Stderr, c.SysProcAttr = &c.log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	in, err := c.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := c.StdoutPipe()
	if err != nil {
		return nil, err
	}
	c.requests, c.replies = json.NewEncoder(in), json.NewDecoder(out)
	started := make(chan error, 2)
	go func() {
		defer close(c.ended)
		runtime.LockOSThread() // the child dies with the thread that started it
		started <- within(host, func() error {
			if err := c.Start(); err != nil {
				return err
			}
			started <- nil
			return c.Wait()
		})
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return c, c.explain(confine(c.Process.Pid, cpu))
}

// explain ends a child with which something has gone wrong, and adds its last words to the error.
func (c *child) explain(err error) error {
	if err == nil {
		return nil
	}
	c.stop()
	return fmt.Errorf("%s: %w: %s", c.Args[2], err, bytes.TrimSpace(c.log.Bytes()))
}

func (c *child) stop() {
	_ = c.Process.Kill() // it may have ended
	<-c.ended
}

// try has a generator run a trial. If there is work to do meanwhile, the trial ends with that, and
// the work's context with the trial.
func (c *child) try(ctx context.Context, t generator.Trial, meanwhile func(context.Context) error) (o generator.Outcome, err error) {
	t.Open = meanwhile != nil
	if err = c.requests.Encode(t); err == nil {
		err = c.replies.Decode(&o)
	}
	if err != nil {
		return o, c.explain(err)
	}
	ctx, cancel := context.WithCancel(ctx)
	worked := make(chan error, 1)
	go func() {
		defer close(worked)
		if t.Open {
			if err := meanwhile(ctx); ctx.Err() == nil {
				worked <- err
				_ = c.requests.Encode(generator.Trial{}) // if the generator has gone, its reply says so
			}
		}
	}()
	err = c.replies.Decode(&o)
	cancel()
	failure, finished := <-worked
	switch {
	case err != nil:
		return o, c.explain(err)
	case o.Wrong > 0 || o.Lost() < 0:
		return o, fmt.Errorf("of %d packets, %d came back right and %d wrong", o.Offered, o.Received, o.Wrong)
	case t.Open && !finished && (!t.Strict || o.Refused == 0):
		return o, fmt.Errorf("the control plane's work took more than %v", t.Duration)
	}
	return o, failure
}
