package generator

import (
	"context"
	"errors"
	"time"

	"weft/nodes/memif/protocol"
	"weft/vector"
)

// memifWire sends on one link and receives on another. Its memory is its own and sealed, so it can
// be touched without care.
type memifWire struct {
	out, back *protocol.Session
	ringSize  int
}

// dialMemif makes the ring back twice as large as the one out, so that it holds all that can be on
// its way when the generator stalls.
func dialMemif(ctx context.Context, s Setup) (w memifWire, err error) {
	c := protocol.Client{Path: s.Socket, Layout: protocol.Layout{RxQueues: 1, TxQueues: 1, RingSize: s.RingSize, BufferSize: s.BufferSize}}
	if w.out, err = c.Dial(ctx); err != nil {
		return w, err
	}
	c.ID, c.RingSize, w.ringSize = 1, 2*s.RingSize, s.RingSize
	if w.back, err = c.Dial(ctx); err != nil {
		return w, err
	}
	w.back.Receivers[0].WantInterrupts(false)
	w.release()
	return w, nil
}

func (w memifWire) claim(lengths []uint32) ([]byte, []uint32) {
	return w.out.Memory(), w.out.Senders[0].Claim(lengths)
}

func (w memifWire) take() (memory []byte, positions, lengths []uint32) {
	positions, lengths = w.back.Receivers[0].Take(protocol.Burst, vector.MaxFrame)
	return w.back.Memory(), positions, lengths
}

func (w memifWire) publish() { w.out.Senders[0].Publish() }
func (w memifWire) release() { w.back.Receivers[0].Release() }

func (w memifWire) limits() (int64, time.Duration) {
	return int64(w.ringSize / 4), 50 * time.Microsecond
}

// Mirror is the least that a dataplane can be: it copies packets from master 0 to master 1 of a
// socket, unchanged. It calls listening once a generator can connect, and serves that one only.
func Mirror(ctx context.Context, socket string, listening func()) error {
	l, err := protocol.Listen(socket)
	if err != nil {
		return err
	}
	defer l.Close()
	listening()
	var links [2]*protocol.Session
	for i := range links {
		conn, err := l.AcceptUnix()
		if err == nil {
			links[i], err = protocol.Accept(ctx, conn, func(protocol.Request) error { return nil })
		}
		if err != nil {
			return err
		}
	}
	in, out := links[0].Receivers[0], links[1].Senders[0]
	for in.WantInterrupts(false); !links[0].Failed() && !links[1].Failed(); {
		from, lengths := in.Take(protocol.Burst, vector.MaxFrame)
		for len(from) > 0 {
			to := out.Claim(lengths)
			if len(to) == 0 {
				break
			}
			protocol.Copy(links[1].Memory(), to, links[0].Memory(), from, lengths[:len(to)])
			from, lengths = from[len(to):], lengths[len(to):]
		}
		in.Release()
		out.Publish()
	}
	return errors.New("the generator broke the protocol")
}
