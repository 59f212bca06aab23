package flood

import (
	"encoding/binary"
	"sync/atomic"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/test/packets"
	"weft/vector"
)

// memoryConfig routes the made-up clients, and the made-up server, back into memory.
const memoryConfig = `create interface memory
set interface state memory up
set interface ip address memory 192.0.2.1/24
ip route add 32.0.0.0/3 via 192.0.2.2 memory
ip route add 100.64.0.0/10 via 192.0.2.2 memory
firewall add permit from memory to memory proto tcp name plain
`

// inFlight is well within a queue between workers, so that however they are scheduled none is lost.
const inFlight = 1536

// memory is a device that makes up the frames that it receives, and counts and discards those that
// it is given. Each frame is expected to bring one back.
type memory struct {
	source                atomic.Pointer[source]
	fed, returned, synAck atomic.Int64
	id                    atomic.Uint32 // of its interface
}

// source is a run of frames.
type source struct {
	left atomic.Int64
	fill func(*frame) // called on worker 0
}

func (m *memory) feature() control.Feature {
	return control.Feature{Name: "Memory", Commands: []control.Command{{
		Syntax: "create interface memory",
		Help:   "Make the test's own interface.",
		Change: func(tx *control.Tx, _ *command.Args) error { return iface.Create(tx, "memory", m) },
	}}}
}

func (*memory) Kind() string          { return "memory" }
func (*memory) Command(string) string { return "create interface memory" }
func (*memory) Claims() []string      { return nil }
func (*memory) WakeOn() []int         { return nil }
func (*memory) Close()                {}

func (m *memory) Open(*control.Build, iface.Device) (iface.Device, error) { return m, nil }

func (m *memory) Port(_ *dataplane.Setup, link *iface.Link) iface.Port {
	m.id.Store(uint32(link.ID))
	return m
}

func (*memory) Info() iface.Info {
	return iface.Info{MTU: 1500, MaxMTU: 1500, Carrier: true, Simulated: true, AnyMAC: true}
}

func (m *memory) Receive(b *dataplane.Batch) {
	s := m.source.Load()
	if b.Worker() != 0 || s == nil || s.left.Load() <= 0 {
		return
	}
	b.StayAwake()
	in, count := vector.Interface(m.id.Load()), min(int64(b.Room()), s.left.Load(), inFlight-m.fed.Load()+m.returned.Load())
	for i := range count {
		p, ok := b.Buffers.Alloc(frameLen)
		if !ok {
			count = i
			break
		}
		s.fill((*frame)(b.Bytes(p.Start, p.End)))
		p.In, p.Time = in, b.Now
		b.Append(&p)
	}
	m.fed.Add(count)
	s.left.Add(-count)
}

func (m *memory) Transmit(b *dataplane.Batch, rows []dataplane.Row) {
	var synAck int64
	for _, r := range rows {
		if (*vector.TCP)(b.Frame(r)[tcpAt:]).Flags() == vector.SYN|vector.ACK {
			synAck++
		}
	}
	iface.Discard(b, rows)
	m.synAck.Add(synAck)
	m.returned.Add(int64(len(rows)))
}

const ipAt, tcpAt, frameLen = 14, 14 + 20, 14 + 20 + 20

// frame is a TCP segment without data or options.
type frame [frameLen]byte

var blank = frame(packets.Between("0.0.0.0", "0.0.0.0").TCP(packets.Segment{Window: 1000}))

// set leaves the TCP checksum wrong, since a router does not look at it.
func (f *frame) set(src, dst vector.Endpoint, seq, ack uint32, flags uint8) {
	*f = blank
	binary.BigEndian.PutUint32(f[ipAt+12:], src.Address())
	binary.BigEndian.PutUint32(f[ipAt+16:], dst.Address())
	vector.SealIP4(f[ipAt:tcpAt])
	(*vector.TCP)(f[tcpAt:]).Fill(src.Port(), dst.Port(), seq, ack, flags)
	binary.BigEndian.PutUint16(f[tcpAt+vector.TCPWindow:], 1000)
}
