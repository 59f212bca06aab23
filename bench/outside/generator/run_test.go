package generator

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"weft/nodes/memif/protocol"
	"weft/vector"
)

// loop is a wire with room for so many packets in all. What happens to each is up to the test.
type loop struct {
	memory             []byte
	room, sent, taken  int
	positions, lengths []uint32
	pass               func(n int, frame []byte)
}

func (l *loop) claim(lengths []uint32) ([]byte, []uint32) {
	for _, length := range lengths[:min(len(lengths), l.room-l.sent)] {
		l.positions, l.lengths = append(l.positions, uint32(len(l.positions)*headSize)), append(l.lengths, length)
	}
	return l.memory, l.positions[l.sent:]
}

func (l *loop) publish() {
	for ; l.sent < len(l.positions); l.sent++ {
		l.pass(l.sent, l.memory[l.positions[l.sent]:])
	}
}

func (l *loop) take() (memory []byte, positions, lengths []uint32) {
	first := l.taken
	l.taken = min(l.sent, first+protocol.Burst)
	return l.memory, l.positions[first:l.taken], l.lengths[first:l.taken]
}

func (*loop) release()                       {}
func (*loop) limits() (int64, time.Duration) { return 1000, time.Second }

func TestEveryPacketIsAccountedFor(t *testing.T) {
	f := newFrames(Traffic{Flows: 6, Routes: 4, Lengths: []uint32{60, 1514}})
	f.retag()
	wire := &loop{memory: make([]byte, 900*headSize), room: 900, pass: func(n int, frame []byte) {
		header := (*vector.IP4)(frame[vector.EthernetLen:])
		if want := Route(n % 6 % 4); !header.Sum().Valid() || !want.Contains(netip.AddrFrom4(*header.Dst())) {
			t.Errorf("packet %d is not for %v: %x", n, want, header)
		}
		frame[5] = GatewayMAC
		switch n % 100 {
		case 0: // it is not routed
		case 1, 2:
			frame[tagAt]++
		default:
			header.DecrementTTL()
		}
	}}
	r := &run{Trial: Trial{Rate: 1e6, Duration: time.Minute, Packets: 1000, Timed: true}, frames: f, wire: wire}
	r.offer(nil)
	r.drain()
	got := []int64{r.Offered, r.Refused, r.Wrong, r.Received, r.histogram.total, r.Lost()}
	if want := []int64{1000, 100, 9, 873, 873, 127}; !slices.Equal(got, want) {
		t.Errorf("offered, refused, wrong, received, timed and lost are %v, want %v", got, want)
	}
}

func TestTheClockStandsStillInAStall(t *testing.T) {
	c := clock{patience: 10}
	got := []time.Duration{c.advance(4), c.advance(14), c.advance(1000), c.advance(1003)}
	if !slices.Equal(got, []time.Duration{4, 14, 14, 17}) || c.stalled != 986 {
		t.Errorf("it read %v, and stalled for %v", got, c.stalled)
	}
}

func TestPercentiles(t *testing.T) {
	for _, unit := range []int{1, 1e3, 1e9} {
		var h histogram
		for i := range 10_000 {
			h.add(time.Duration((i + 1) * unit))
		}
		l := h.latency()
		for rank, got := range map[int]time.Duration{5000: l.P50, 9900: l.P99, 9990: l.P999, 10_000: l.Max} {
			if want := time.Duration(rank * unit); got < want || got > want+want/64 {
				t.Errorf("got %v, want %v", got, want)
			}
		}
	}
}

func TestRoutesAreDistinct(t *testing.T) {
	seen := make([]bool, 1<<24)
	for n := range MaxRoutes {
		network := vector.Number4(Route(n).Addr()) >> 8
		if seen[network] || network>>16 < 11 || network>>16 > 126 {
			t.Fatalf("route %d is %v", n, Route(n))
		}
		seen[network] = true
	}
}
