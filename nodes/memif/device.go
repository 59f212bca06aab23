package memif

import (
	"fmt"

	"weft/cli/command"
	"weft/dataplane"
	"weft/nodes/iface"
)

const standardMTU, maxMTU = 1500, 9216

// device is an endpoint in one state.
type device struct {
	*endpoint
	*state
}

func (d *device) Info() iface.Info {
	info := iface.Info{MAC: d.mac(), MTU: standardMTU, MaxMTU: maxMTU, Problem: d.problem}
	if d.session != nil {
		info.Carrier, info.Queues = true, len(d.session.Senders)
		info.Mode = fmt.Sprintf("%s, %s, %v, to %s", d.role(), d.rxMode(), d.session, command.Printable(d.session.Peer))
	}
	return info
}

// Missed implements [iface.Lossy].
func (d *device) Missed() uint64 { return d.missed.Load() }

// ClearMissed implements [iface.Lossy].
func (d *device) ClearMissed() { d.missed.Store(0) }

// Port gives each of the first workers a queue to send on, and deals the others out among them.
func (d *device) Port(s *dataplane.Setup, link *iface.Link) iface.Port {
	if d.session == nil || s.Worker >= len(d.session.Senders) {
		return nil
	}
	p := &port{id: link.ID, session: d.session, sender: d.session.Senders[s.Worker], polling: d.polling, missed: &d.missed}
	for i := s.Worker; i < len(d.session.Receivers); i += min(s.Workers, len(d.session.Senders)) {
		p.queues = append(p.queues, queue{Receiver: d.session.Receivers[i]})
	}
	return p
}

func (d *device) Close() { d.release(d.state) }
