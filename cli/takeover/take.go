package takeover

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"weft/cli/socket"
	"weft/cli/web"
	"weft/dataplane/control"
	"weft/dataplane/state"
	"weft/nodes/afxdp"
	"weft/vector"
)

// Predecessor is a running daemon that has offered its place.
type Predecessor struct {
	Listener *socket.Listener
	Pool     *vector.Pool
	// StateDir is its open and locked directory, if it has one.
	StateDir *os.File
	// StartupFile and StartupDir are its system's, if its running configuration was asked for.
	StartupFile, StartupDir string
	// HTTP is its open port, if it has one. The caller closes it.
	HTTP        *os.File
	httpOptions web.Options

	wire    *wire
	abandon func() bool // stops a signal from breaking the takeover off
	devices *afxdp.Inheritance
	running []byte
	owned   []vector.Buffer
	ended   atomic.Bool
}

// Ask begins to take over the daemon at a socket, perhaps with its running configuration. The
// caller must close the predecessor, and only after its own system.
func Ask(ctx context.Context, path string, withRunning bool) (*Predecessor, error) {
	conn, err := socket.AskToSucceed(ctx, path)
	if err != nil {
		return nil, err
	}
	p := &Predecessor{wire: newWire(conn), abandon: context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })}
	if withRunning && !socket.Trusted(conn) { // it would be run with our powers
		err = errors.New("the running daemon is another user's, so give a configuration")
	} else {
		err = p.accept(path, withRunning)
	}
	if err != nil {
		p.Close()
		return nil, fmt.Errorf("cannot take over: %w", err)
	}
	return p, nil
}

func (p *Predecessor) accept(path string, withRunning bool) error {
	if err := send(p.wire, &hello{version, network(), withRunning}); err != nil {
		return err
	}
	fds, err := p.wire.receiveDescriptors()
	if err != nil {
		return err
	}
	o, err := receive[offer](p.wire)
	if err != nil {
		return err
	} else if o.Refusal != "" {
		return errors.New(o.Refusal)
	}
	for _, fd := range o.descriptors() {
		if *fd < 0 || *fd >= len(fds) {
			return errors.New("a descriptor is missing")
		}
		*fd = fds[*fd]
	}
	for _, fd := range o.StateDir {
		p.StateDir = os.NewFile(uintptr(fd), "state directory")
	}
	for _, fd := range o.HTTP {
		p.HTTP, p.httpOptions = os.NewFile(uintptr(fd), "HTTP port"), o.HTTPOptions
	}
	p.devices, p.running, p.owned = afxdp.NewInheritance(o.Devices), o.Running, o.Spare
	p.StartupFile, p.StartupDir = o.StartupFile, o.StartupDir
	if p.Pool, err = vector.InheritPool(o.Memory, o.Layout); err != nil {
		return err
	}
	p.Pool.Stock(slices.Values(o.Spare))
	p.Listener, err = socket.Inherit(o.Listener, path)
	return err
}

// HTTPOptions returns those with which it serves HTTP.
func (p *Predecessor) HTTPOptions() (web.Options, error) {
	if !socket.Trusted(p.wire.conn) { // its tokens would have our powers
		return web.Options{}, errors.New("cannot take over: the running daemon is another user's, so give --http, or --http off")
	}
	return p.httpOptions, nil
}

// Running returns the configuration that [Ask] asked for.
func (p *Predecessor) Running() control.Script {
	return control.Script{Name: "running configuration", Text: bytes.NewReader(p.running), Dir: "/", Who: "takeover"}
}

// Feature returns what lets builds take the predecessor's devices. It must come first in the list.
func (p *Predecessor) Feature() control.Feature {
	return control.Feature{Name: "Takeover", Build: func(b *control.Build) error {
		if !p.ended.Load() {
			control.Share(b, &control.Succession{})
			control.Share(b, p.devices)
		}
		return nil
	}}
}

// Replace puts a configured system in the predecessor's place, starts its workers, and returns once
// the predecessor has ended.
func (p *Predecessor) Replace(system *control.System, start func() error, log *slog.Logger) error {
	err := system.Freeze(func() error {
		importer, rounds := state.NewImporter(system), state.NewReader(p.wire.in, system.Language().Features())
		last, err := p.copyState(system, rounds, importer)
		if err != nil {
			return fmt.Errorf("cannot take over: %w", err)
		}
		err = start()
		gap := time.Duration(now() - last.StoppedAt)
		p.Listener.Own(true)
		p.devices.Own(log)
		var rest *state.Round
		if err == nil && last.Rest {
			rest = p.receiveRest(rounds, log)
		}
		importer.ApplyRest(rest, moment())
		importer.Report(log)
		log.Info("switched", "gap", gap)
		p.owned = append(p.owned, last.Loans.Buffers()...)
		return err
	})
	if err != nil {
		return err
	}
	p.wire.awaitEnd()
	p.Pool.Stock(p.Pool.Except(p.owned))
	p.running, p.owned = nil, nil
	p.ended.Store(true)
	system.Refresh()
	return nil
}

// copyState returns the step that came with the last round, once the predecessor has said go.
func (p *Predecessor) copyState(system *control.System, rounds *state.Reader, importer *state.Importer) (last *step, err error) {
	err = send(p.wire, &step{Devices: p.devices.Settle(system.Running())})
	for last = new(step); err == nil && last.StoppedAt == 0; {
		if last, err = receive[step](p.wire); err == nil {
			err = p.applyRound(last, rounds, importer)
		}
	}
	if err != nil {
		return nil, err
	}
	final, err := receive[step](p.wire)
	if err != nil || !final.Go {
		return nil, errors.Join(errors.New("the running daemon did not let go"), err)
	}
	last.Rest = final.Rest
	return last, nil
}

func (p *Predecessor) receiveRest(rounds *state.Reader, log *slog.Logger) *state.Round {
	_ = p.wire.conn.SetDeadline(time.Now().Add(roundPatience)) // it fails only once the connection is closed
	round, err := rounds.Next()
	if err != nil {
		log.Error("the old daemon did not hand over the rest of its state, such as open windows; traffic goes on", "cause", err)
		return nil
	}
	return round
}

func moment() state.Moment { return state.Moment{Now: now(), Stale: true, Alive: now()} }

func (p *Predecessor) applyRound(s *step, rounds *state.Reader, importer *state.Importer) error {
	round, err := rounds.Next()
	if err != nil {
		return fmt.Errorf("the running daemon's state: %w", err)
	}
	importer.Apply(round, moment())
	if s.StoppedAt != 0 {
		if err := p.devices.Adopt(s.Loans); err != nil {
			return err
		}
		if !p.abandon() { // after the answer, giving up would leave no daemon
			return context.Canceled
		}
	}
	return send(p.wire, &step{})
}

// Close tells a predecessor that has not been replaced that it can have its buffers back.
func (p *Predecessor) Close() {
	p.abandon()
	_ = p.wire.conn.Close()
}
