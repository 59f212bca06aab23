package nat

import (
	"math/bits"
	"sync/atomic"

	"weft/vector"
)

// Ports below firstPort are left to static mappings, and to the router itself.
const (
	firstPort    = 1024
	ports        = 1 << 16
	dynamicPorts = ports - firstPort
	minBlockSize = 16
	maxBlocks    = dynamicPorts / minBlockSize
)

// space is the ports of one protocol.
type space uint8

const (
	tcpSpace space = iota
	udpSpace
	icmpSpace
	spaces
)

// spaceOf returns spaces for a protocol whose hosts cannot share an address.
func spaceOf(proto uint8) space {
	switch proto {
	case vector.ProtoTCP:
		return tcpSpace
	case vector.ProtoUDP:
		return udpSpace
	case vector.ProtoICMP:
		return icmpSpace
	}
	return spaces
}

func (s space) proto() uint8 {
	return [...]uint8{vector.ProtoTCP, vector.ProtoUDP, vector.ProtoICMP}[s]
}

// mapping is the inside endpoint that has a port, with its VRF, above a bit that is set if it has
// several flows. It is 0 for a free port.
type mapping uint64

const maxMappingFlows = 1<<16 - 1

func (m mapping) inside() vector.Endpoint { return vector.Endpoint(m >> 1) }

type portBitmap = [ports / 64]uint64

// portTable is shared by all workers. Whichever claims the bit of a port or a block is the only one
// to write that entry, until it clears the bit.
type portTable struct {
	mappings    [spaces][ports]atomic.Uint64
	taken       [spaces][ports / 64]atomic.Uint64
	blocksTaken [maxBlocks / 64]atomic.Uint64
	blocks      [maxBlocks]block
	several     [spaces][ports]uint16 // the flows of a mapping that has more than one
}

// address is an address of the pool. One that has left the pool lasts until its subscribers have gone.
type address struct {
	*portTable
	number      uint32
	blockSize   int
	subscribers atomic.Int32
	hostFlows   atomic.Int32
	memory      vector.Array[portTable]
}

func newAddress(number uint32, blockSize int, pages vector.Pages) (*address, error) {
	memory, err := vector.NewArray[portTable](2, pages) // the second only rounds it up to a huge page
	if err != nil {
		return nil, err
	}
	return &address{portTable: &memory.Items[0], number: number, blockSize: blockSize, memory: memory}, nil
}

func (a *address) mapping(s space, port uint16) mapping { return mapping(a.mappings[s][port].Load()) }

func (a *address) flows(s space, port uint16) int {
	if m := a.mapping(s, port); m&1 == 0 {
		return int(min(m, 1))
	}
	return int(a.several[s][port])
}

// setFlows makes or changes a mapping, which has at least one flow.
func (a *address) setFlows(s space, port uint16, inside vector.Endpoint, flows int) {
	m := uint64(inside) << 1
	if flows > 1 {
		m, a.several[s][port] = m|1, uint16(flows)
	}
	a.mappings[s][port].Store(m)
}

// release frees a port.
func (a *address) release(s space, port uint16) {
	a.mappings[s][port].Store(0)
	unclaim(a.taken[s][:], int(port))
}

// claim sets a clear bit from low up to high, and returns its number or -1. It starts looking where
// the hash says, and takes only bits that are allowed in each word and are not barred.
func claim(taken []atomic.Uint64, barred *portBitmap, low, high int, hash, allowed uint64) int {
	first, last := low/64, (high-1)/64
	start := low + int(vector.Scale(hash, uint32(high-low)))
	for word, left := start/64, last-first; left >= 0; word, left = word+1, left-1 {
		if word > last {
			word = first
		}
		mask := allowed & (^uint64(0) << max(low-64*word, 0)) & (^uint64(0) >> max(64*word+64-high, 0))
		if barred != nil {
			mask &^= barred[word]
		}
		for free := mask &^ taken[word].Load(); free != 0; free = mask &^ taken[word].Load() {
			bit := (start + bits.TrailingZeros64(bits.RotateLeft64(free, -start))) % 64
			if taken[word].Or(1<<bit)>>bit&1 == 0 {
				return 64*word + bit
			}
		}
	}
	return -1
}

func unclaim(taken []atomic.Uint64, n int) { taken[n/64].And(^(uint64(1) << (n % 64))) }

func countClaimed(taken []atomic.Uint64) (n int) {
	for i := range taken {
		n += bits.OnesCount64(taken[i].Load())
	}
	return n
}

// claimPort takes a port at random (RFC 7857 §9), of the inside port's parity while there is one
// (RFC 4787 REQ-4).
func (a *address) claimPort(s space, barred *portBitmap, low, high int, hash uint64, inside uint16) int {
	const even = 0x5555_5555_5555_5555
	if port := claim(a.taken[s][:], barred, low, high, hash, uint64(even)<<(inside&1)); port >= 0 {
		return port
	}
	return claim(a.taken[s][:], barred, low, high, hash, ^uint64(0))
}
