package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"time"

	"weft/cli/socket"
	"weft/cli/takeover"
	"weft/cli/web"
	"weft/dataplane/control"
	"weft/dataplane/state"
	"weft/vector"
)

// origin is what a daemon starts from: made afresh, or had from the daemon whose place it takes.
type origin struct {
	listener    *socket.Listener
	port        *web.Listener // nil without --http, as is web
	web         *web.Server
	pool        *vector.Pool
	dir         *state.Dir // nil without --state-dir
	saved       *state.Saved
	predecessor *takeover.Predecessor
	// successor tells the next daemon, by closing, that this one has let go of everything.
	successor *net.UnixConn
}

func (d *daemon) startAfresh(o *origin, features []control.Feature, workers int, log *slog.Logger) (err error) {
	if o.listener, err = socket.Reserve(d.socket, d.group); err != nil {
		return err
	}
	if err := o.openDir(d.stateDir, features, log); err != nil {
		return err
	}
	o.pool, err = d.newPool(workers)
	return err
}

func (d *daemon) inherit(ctx context.Context, o *origin, features []control.Feature, workers int, withRunning bool, log *slog.Logger) (err error) {
	if o.predecessor, err = takeover.Ask(ctx, d.socket, withRunning); err != nil {
		return err
	}
	o.listener, o.pool = o.predecessor.Listener, o.predecessor.Pool
	buffers := o.pool.Usage()[0].Total
	if d.buffers != 0 && d.buffers != buffers {
		return fmt.Errorf("the running daemon's %d buffers are taken over too; to change --buffers, stop and start", buffers)
	}
	if d.buffers = buffers; o.predecessor.StateDir != nil {
		o.dir, err = state.ShareDir(d.stateDir, o.predecessor.StateDir, log)
	} else {
		err = o.openDir(d.stateDir, features, log)
		o.saved = nil // it is older than what the predecessor has
	}
	return errors.Join(err, d.checkBuffers(workers))
}

func (o *origin) openDir(path string, features []control.Feature, log *slog.Logger) (err error) {
	if path == "" {
		return nil
	}
	if o.dir, err = state.OpenDir(path, log); err == nil {
		o.saved, err = o.dir.Load(features)
	}
	return err
}

// features adds what a takeover needs.
func (o *origin) features(own []control.Feature) []control.Feature {
	if o.predecessor == nil {
		return own
	}
	return slices.Insert(own, 0, o.predecessor.Feature())
}

// hasState reports whether packets must wait until [origin.resume].
func (o *origin) hasState() bool { return o.predecessor != nil || o.saved != nil }

// resume gives a configured system its state, and then starts its workers.
func (o *origin) resume(system *control.System, start func() error, log *slog.Logger) error {
	if o.predecessor != nil {
		return o.predecessor.Replace(system, start, log)
	}
	if err := o.saved.Restore(system, wallClock()); err != nil {
		return err
	}
	return start()
}

func wallClock() int64 { return time.Now().UnixNano() }

// close must follow that of the system.
func (o *origin) close() {
	if o.listener != nil {
		_ = o.listener.Close() // serving has closed it, if it came to that
	}
	if o.web != nil {
		o.web.Stop()
	}
	if o.port != nil {
		_ = o.port.Close()
	}
	if o.dir != nil {
		_ = o.dir.Close()
	}
	if o.predecessor != nil {
		o.predecessor.Close()
	}
	if o.successor != nil {
		_ = o.successor.Close()
	}
}
