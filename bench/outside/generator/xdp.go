package generator

import (
	"errors"
	"net"
	"time"

	"weft/bpf"
	"weft/vector"
)

// The devices on which the generator sends and receives, in the namespace that it is started in.
const Source, Sink = "weft-source", "weft-sink"

// XDPRingSize is that of the generator's sockets.
const XDPRingSize = 2048

// xdpWire is an AF_XDP socket on each device.
type xdpWire struct {
	source, sink   *bpf.Socket
	program        *bpf.Program // which is detached if it is collected
	buffers        vector.Cache
	out, back      vector.Vector
	claimed, taken int
	lengths        [vector.Size]uint32
}

func bindDevices() (*xdpWire, error) {
	source, errSource := net.InterfaceByName(Source)
	sink, errSink := net.InterfaceByName(Sink)
	pool, errPool := vector.NewPool(4 * XDPRingSize)
	program, err := bpf.Load(1)
	if err := errors.Join(errSource, errSink, errPool, err); err != nil {
		return nil, err
	}
	if err := program.Attach(sink.Index); err != nil {
		return nil, err
	}
	w := &xdpWire{program: program}
	w.buffers.Attach(pool)
	w.out.Attach(pool)
	w.back.Attach(pool)
	w.source, errSource = bpf.Bind(bpf.SocketOptions{Device: source.Index, RingSize: XDPRingSize, Pool: pool})
	w.sink, errSink = bpf.Bind(bpf.SocketOptions{Device: sink.Index, RingSize: XDPRingSize, Pool: pool})
	if err := errors.Join(errSource, errSink); err != nil {
		return nil, err
	}
	return w, program.Register(w.sink)
}

func (w *xdpWire) claim(lengths []uint32) ([]byte, []uint32) {
	w.source.Flush(&w.buffers)
	w.claimed = w.buffers.Take(w.out.Buffer[:min(len(lengths), w.source.Room())])
	for r, length := range lengths[:w.claimed] {
		w.out.Start[r] = uint32(w.out.Buffer[r]) + vector.Headroom
		w.out.End[r] = w.out.Start[r] + length
	}
	return w.out.Memory(0), w.out.Start[:w.claimed]
}

func (w *xdpWire) publish() {
	for r := range w.claimed {
		w.source.Enqueue(&w.out, vector.Row(r), &w.buffers) // it takes any frame in an ordinary buffer
	}
	w.source.Flush(&w.buffers)
}

func (w *xdpWire) take() (memory []byte, positions, lengths []uint32) {
	w.taken = w.sink.Receive(&w.back, 0, vector.Size, &w.buffers)
	for r := range w.taken {
		w.lengths[r] = w.back.End[r] - w.back.Start[r]
	}
	return w.back.Memory(0), w.back.Start[:w.taken], w.lengths[:w.taken]
}

func (w *xdpWire) release() {
	for _, b := range w.back.Buffer[:w.taken] {
		w.buffers.Free(b)
	}
}

// limits allows for the kernel, which takes each packet as far as it can within the sender's call.
func (*xdpWire) limits() (int64, time.Duration) { return 64, 500 * time.Microsecond }
