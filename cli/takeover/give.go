package takeover

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"weft/cli/socket"
	"weft/cli/web"
	"weft/dataplane/control"
	"weft/dataplane/state"
	"weft/nodes/afxdp"
)

// How long a successor may take over each step. Changes wait during the first two, and packets during the last.
const (
	loadPatience   = 5 * time.Minute
	roundPatience  = time.Minute
	switchPatience = 3 * time.Second
)

// The workers stop after a round that is this small, or after so many. The first has all the
// state, and the second what changed during that long time, so neither counts.
const smallRound, leastRounds, mostRounds = 256, 3, 32

// Incumbent is a running daemon.
type Incumbent struct {
	System   *control.System
	Listener *socket.Listener
	HTTP     *web.Listener // nil if it has none
	StateDir *state.Dir    // nil if it has none
	// Start starts the workers again.
	Start func() error
	// Replaced is called if the takeover succeeds, before any other change can be made.
	Replaced func()
}

// Give hands the daemon over. If that succeeds the caller must close the system, and the connection
// last of all. If it fails the daemon goes on as it was, and the connection is seen to.
func (d *Incumbent) Give(ctx context.Context, conn *net.UnixConn) error {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	g := &giving{Incumbent: d, wire: newWire(conn)}
	err := d.System.Freeze(g.run)
	if err != nil {
		_ = conn.CloseWrite()
		go func() { // the successor may have given the spare buffers to a device of its own
			g.awaitEnd()
			_ = conn.Close()
			d.System.Engine.Pool().Stock(slices.Values(g.offer.Spare))
		}()
	}
	return err
}

type giving struct {
	*Incumbent
	*wire
	offer    offer
	devices  []string // that the successor takes
	exporter *state.Exporter
}

func (g *giving) within(patience time.Duration) {
	_ = g.conn.SetDeadline(time.Now().Add(patience)) // it fails only once the connection is closed
}

func (g *giving) run() (err error) {
	if err := g.makeOffer(); err != nil {
		return err
	}
	g.within(loadPatience)
	loaded, err := receive[step](g.wire)
	if err != nil {
		return err
	}
	g.devices = loaded.Devices
	if g.exporter, err = state.NewExporter(g.System, now, true); err != nil {
		return err
	}
	defer g.exporter.Close()
	g.exporter.Defer()
	for round, records := 0, 0; round < leastRounds || records > smallRound && round < mostRounds; round++ {
		g.within(roundPatience)
		if records, err = g.sendRound(&step{}); err != nil {
			return err
		}
	}
	if err := g.switchOver(); err != nil {
		return errors.Join(err, g.Start())
	}
	afxdp.Disown(g.System.Running(), g.devices)
	g.Listener.Own(false)
	g.sendRest()
	g.Replaced()
	return nil
}

// sendRest cannot undo the takeover, and it is the successor that reports a failure.
func (g *giving) sendRest() {
	if g.within(roundPatience); g.exporter.Rest(g.out) == nil {
		_ = g.out.Flush()
	}
}

func (g *giving) makeOffer() error {
	g.within(switchPatience)
	h, err := receive[hello](g.wire)
	if err != nil {
		return err
	}
	refusal := g.fillOffer(h)
	var fds []int
	if refusal != nil {
		g.offer = offer{Refusal: refusal.Error()}
	} else {
		for i, fd := range g.offer.descriptors() {
			fds, *fd = append(fds, *fd), i
		}
	}
	g.within(roundPatience)
	return errors.Join(refusal, g.sendDescriptors(fds), send(g.wire, &g.offer))
}

func (g *giving) fillOffer(h *hello) (err error) {
	o, pool := &g.offer, g.System.Engine.Pool()
	if h.Version != version {
		return fmt.Errorf("the running daemon hands over by version %d, and the new one by %d; stop and start instead", version, h.Version)
	} else if ours := network(); h.Network != ours && h.Network != "" && ours != "" {
		return errors.New("the new daemon must run in the network namespace of the running one")
	}
	if err := errors.Join(g.System.Engine.Stuck(), g.System.Unconfirmed()); err != nil { // the successor would never undo a trial
		return err
	}
	if o.Listener, err = g.Listener.FD(); err != nil {
		return err
	}
	if h.WantsRunning {
		var text bytes.Buffer
		config := g.System.Running().Config
		if err := errors.Join(config.Reloadable(), config.Write(&text)); err != nil {
			return err
		}
		o.Running, o.StartupFile, o.StartupDir = text.Bytes(), g.System.StartupFile, g.System.StartupDir
	}
	if g.HTTP != nil {
		o.HTTP, o.HTTPOptions = []int{0}, g.HTTP.Options
		if o.HTTP[0], err = g.HTTP.FD(); err != nil {
			return err
		}
	}
	if g.StateDir != nil {
		o.StateDir = []int{int(g.StateDir.Lock.Fd())}
	}
	o.Memory, o.Layout = pool.Memory()
	o.Devices, o.Spare = afxdp.Offers(g.System.Running()), pool.Spare()
	return nil
}

// sendRound returns once the successor has applied the round.
func (g *giving) sendRound(s *step) (records int, err error) {
	if err := send(g.wire, s); err != nil {
		return 0, err
	}
	if records, err = g.exporter.Round(g.out); err != nil {
		return 0, err
	}
	if err := g.out.Flush(); err != nil {
		return 0, err
	}
	_, err = receive[step](g.wire)
	return records, err
}

func (g *giving) switchOver() error {
	g.within(switchPatience)
	stoppedAt := now()
	g.System.Engine.Stop()
	if err := g.System.Engine.Drain(switchPatience / 3); err != nil {
		return err
	}
	if _, err := g.sendRound(&step{StoppedAt: stoppedAt, Loans: afxdp.Lent(g.System.Running(), g.devices)}); err != nil {
		return err
	}
	return send(g.wire, &step{Go: true, Rest: true})
}
