package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// Daemon is a running weft.
type Daemon struct {
	*exec.Cmd
	Socket string

	logPath string
	ended   chan struct{}
	outcome error
}

// NewDaemon prepares a daemon whose files are in a directory.
func NewDaemon(binary, dir, config string, flags ...string) (*Daemon, error) {
	d := &Daemon{Socket: filepath.Join(dir, "weft.sock"), logPath: filepath.Join(dir, "log"), ended: make(chan struct{})}
	path := filepath.Join(dir, "weft.conf")
	d.Cmd = exec.Command(binary, append([]string{"run", path, "--socket", d.Socket}, flags...)...)
	d.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	return d, os.WriteFile(path, []byte(config), 0o644)
}

// Start starts the daemon on a host, or here if that is nil, and waits until it answers.
func (d *Daemon) Start(ctx context.Context, host *Host) error {
	log, err := os.Create(d.logPath)
	if err != nil {
		return err
	}
	defer log.Close()
	d.Stdout, d.Stderr = log, log
	within := onOwnThread
	if host != nil {
		within = host.Do
	}
	started := make(chan struct{})
	go func() { // the thread must outlive the daemon, which is told to stop when its parent thread ends
		defer close(d.ended)
		d.outcome = within(func() error {
			if err := d.Cmd.Start(); err != nil {
				return err
			}
			close(started)
			return d.Wait()
		})
	}()
	select {
	case <-started:
	case <-d.ended:
	}
	for ctx.Err() == nil {
		select {
		case <-d.ended:
			return errors.Join(errors.New("weft did not start: "+d.Log()), d.outcome)
		case <-time.After(20 * time.Millisecond):
		}
		if _, err := os.Stat(d.Socket); err != nil {
			continue
		}
		if _, err := d.Ctl(ctx, "show packets"); err == nil {
			return nil
		}
	}
	return ctx.Err()
}

// Ctl runs `weft ctl`, and returns its standard output.
func (d *Daemon) Ctl(ctx context.Context, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, d.Path, append([]string{"ctl", "--socket", d.Socket}, args...)...).Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, failure.Stderr)
	}
	return string(out), err
}

// Log returns what the daemon has printed.
func (d *Daemon) Log() string {
	text, _ := os.ReadFile(d.logPath)
	return string(text)
}

// Stop ends the daemon by a signal, and returns how it ended.
func (d *Daemon) Stop(signal os.Signal) error {
	select {
	case <-d.ended:
		return d.outcome
	default:
	}
	_ = d.Process.Signal(signal)
	select {
	case <-d.ended:
		return d.outcome
	case <-time.After(30 * time.Second):
		return errors.Join(errors.New("weft did not stop"), d.Process.Kill())
	}
}
