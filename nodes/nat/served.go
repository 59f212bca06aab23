package nat

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"weft/dataplane/control"
	"weft/vector"
)

// The kernel announces no new socket, so it is asked this often.
const askEvery = 500 * time.Millisecond

// served is the ports of one address on which the host listens. It never changes.
type served struct {
	barred [spaces]portBitmap // from new mappings: these, and those of static mappings
	seen   [spaces]portBitmap
	// taken ports are the host's even if a mapping has them. A UDP port is once it has been seen
	// twice running, so that a resolver's socket for one query ends nobody's flows.
	taken [spaces]portBitmap
}

func setPort(bitmap *portBitmap, port uint16)      { bitmap[port/64] |= 1 << (port % 64) }
func hasPort(bitmap *portBitmap, port uint16) bool { return bitmap[port/64]>>(port%64)&1 != 0 }

// bars returns the ports that no new mapping may have, or nil.
func (e *externalAddress) bars(s space) *portBitmap {
	if e.served != nil {
		return &e.served.Load().barred[s]
	}
	return e.barred[s]
}

// spokenFor reports whether a dynamic mapping must give a port up.
func (e *externalAddress) spokenFor(port uint16, s space) bool {
	return e.static(port, s.proto()) != 0 || e.served != nil && hasPort(&e.served.Load().taken[s], port)
}

// followHost keeps the pool's addresses on paired interfaces up to date, until the pool is replaced.
func (p *pool) followHost(b *control.Build, host *Host, previous *pool) {
	var shared []*externalAddress
	for addr := range p.paired {
		if e := p.find(vector.Number4(addr)); e != nil && e.dynamic {
			shared, e.served = append(shared, e), new(atomic.Pointer[served])
			if previous.paired[addr] {
				if old := previous.find(e.number); old != nil && old.served != nil {
					e.served.Store(old.served.Load())
				}
			}
		}
	}
	if len(shared) == 0 {
		return
	}
	survey := &survey{pool: p, shared: shared, ask: host.Listeners, log: b.Log}
	if survey.update(); host.Listeners == nil {
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	p.stopFollowing = stop
	b.OnAbort(stop)
	go func() {
		for ticks := time.Tick(askEvery); ; survey.update() {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
		}
	}()
}

type survey struct {
	*pool
	shared    []*externalAddress
	ask       func() ([]Listener, error)
	log       *slog.Logger
	listeners []Listener // the latest whole answer
	failing   bool
}

func (s *survey) update() {
	if s.ask != nil {
		listeners, err := s.ask()
		if err == nil {
			s.listeners = listeners
		} else if !s.failing {
			s.log.Error("cannot learn the host's ports, so the NAT may take one that it listens on", "cause", err)
		}
		s.failing = err != nil
	}
	for _, e := range s.shared {
		before := e.served.Load()
		now := e.newServed(s.listeners, before)
		if e.served.Store(now); before != nil && now.taken != before.taken {
			s.takings.Add(1)
		}
	}
}

func (e *externalAddress) newServed(listeners []Listener, before *served) *served {
	now := &served{}
	for s, static := range e.barred {
		if static != nil {
			now.barred[s] = *static
		}
	}
	for _, l := range listeners {
		if s := spaceOf(l.Proto); l.Addr().IsUnspecified() || l.Addr() == vector.Addr4(e.number) {
			setPort(&now.barred[s], l.Port())
			setPort(&now.seen[s], l.Port())
			if s == tcpSpace || before == nil || hasPort(&before.seen[s], l.Port()) {
				setPort(&now.taken[s], l.Port())
			}
		}
	}
	return now
}
