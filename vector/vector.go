// Package vector holds packets: the buffer pool, the table of columns that nodes work on, views of
// protocol headers, and the assembly kernels. It knows nothing of graphs or devices.
package vector

import "unsafe"

// Size is the most packets that a vector holds.
const Size = 256

// Row numbers a packet within a vector. Being a byte, it indexes any column without a bounds check.
type Row = uint8

// Interface numbers a network interface.
type Interface uint16

const (
	// Local stands for the router itself, as the origin or the destination of a packet.
	Local Interface = 0
	// MaxInterfaces bounds interface numbers.
	MaxInterfaces = 4096
)

// PerInterface is a table with one entry for every possible interface.
type PerInterface[T any] [MaxInterfaces]T

// At returns the entry of interface i.
func (t *PerInterface[T]) At(i Interface) *T { return &t[i%MaxInterfaces] }

// VRF numbers a routing table and the addresses that it gives meaning to. 0 is the default one.
type VRF uint16

// Flags are facts about a packet that one node finds and later ones need.
type Flags uint8

const (
	// Six marks an IPv6 packet. It is bit 0, so that flags&Six picks between a pair of edges.
	Six Flags = 1 << iota
	// LinkGroup marks a frame that was sent to a broadcast or multicast MAC.
	LinkGroup
	// Fragment marks any piece of a fragmented datagram.
	Fragment
	// NoTransport marks a packet that has no transport header at L4: a fragment other than the
	// first, or one whose extension headers are damaged.
	NoTransport
	// Captured marks a packet from a capture, where offloads leave checksums and lengths unfilled.
	Captured
	// Observed marks a packet that is only watched, and so need not be fit to forward.
	Observed
	// Translated marks a packet one of whose endpoints has been replaced. See [Vector.Translate].
	Translated
	// Reassembled marks a packet that came in fragments, and is to leave in them.
	Reassembled
)

// Vector is a table of packets, one dense array to a column. Positions count bytes from the start
// of the pool.
type Vector struct {
	Buffer [Size]Buffer
	Start  [Size]uint32   // position of the frame
	End    [Size]uint32   // position just past its last byte
	Cut    [Size]uint32   // bytes that were on the wire after End but were not captured
	L3     [Size]uint32   // position of the network header
	L4     [Size]uint32   // position of the transport header
	Hop    [Size]uint32   // the next hop that routing chose
	Arg    [Size]uint32   // what a node tells the next one, such as which ICMP error to send
	Time   [Size]int64    // arrival, in nanoseconds since 1970
	Before [Size]Endpoint // if Translated, the endpoint that was replaced
	Piece  [Size]uint16   // if Reassembled, the IP length of the longest fragment
	VRF    [Size]VRF      // that the packet is routed in
	In     [Size]Interface
	Out    [Size]Interface
	Proto  [Size]uint8
	Flags  [Size]Flags

	memory []byte
}

// Packet is one row on its own, as it waits in a queue. Its fields are the columns of [Vector].
type Packet struct {
	Buffer                  Buffer
	Start, End, Cut, L3, L4 uint32
	Hop, Arg                uint32
	VRF                     VRF
	Time                    int64
	Before                  Endpoint
	Piece                   uint16
	In, Out                 Interface
	Proto                   uint8
	Flags                   Flags
}

// Attach names the pool that the vector's positions refer to.
func (v *Vector) Attach(pool *Pool) { v.memory = pool.memory }

// Get copies row r out.
func (v *Vector) Get(r Row) Packet {
	return Packet{
		Buffer: v.Buffer[r], Start: v.Start[r], End: v.End[r], Cut: v.Cut[r], L3: v.L3[r], L4: v.L4[r],
		Hop: v.Hop[r], Arg: v.Arg[r], VRF: v.VRF[r], Time: v.Time[r], In: v.In[r], Out: v.Out[r],
		Before: v.Before[r], Piece: v.Piece[r], Proto: v.Proto[r], Flags: v.Flags[r],
	}
}

// Set overwrites row r.
func (v *Vector) Set(r Row, p *Packet) {
	v.Buffer[r], v.Start[r], v.End[r], v.Cut[r], v.L3[r], v.L4[r] = p.Buffer, p.Start, p.End, p.Cut, p.L3, p.L4
	v.Hop[r], v.Arg[r], v.Time[r], v.In[r], v.Out[r] = p.Hop, p.Arg, p.Time, p.In, p.Out
	v.Before[r], v.Piece[r], v.VRF[r], v.Proto[r], v.Flags[r] = p.Before, p.Piece, p.VRF, p.Proto, p.Flags
}

// Bytes returns the pool's bytes from one position up to another. The slice cannot be grown.
func (v *Vector) Bytes(from, to uint32) []byte { return v.memory[from:to:to] }

// Memory returns the pool from a position on, so that a column of positions plus that offset indexes it.
func (v *Vector) Memory(offset int) []byte { return v.memory[offset:] }

// Frame returns all captured bytes of row r.
func (v *Vector) Frame(r Row) []byte { return v.Bytes(v.Start[r], v.End[r]) }

// Datagram returns the captured bytes of row r from its network header on.
func (v *Vector) Datagram(r Row) []byte { return v.Bytes(v.L3[r], v.End[r]) }

// Segment returns the captured bytes of row r from its transport header on.
func (v *Vector) Segment(r Row) []byte { return v.Bytes(v.L4[r], v.End[r]) }

// IPLength returns the length that the IP packet in row r had on the wire.
func (v *Vector) IPLength(r Row) uint32 { return v.End[r] + v.Cut[r] - v.L3[r] }

// The views below check no length. Every buffer has room for a header past any position inside
// its packet, so reading is safe; the caller compares with End before it trusts what it read.

func (v *Vector) at(position uint32) unsafe.Pointer {
	return unsafe.Add(unsafe.Pointer(unsafe.SliceData(v.memory)), position)
}

// Ethernet views the start of row r.
func (v *Vector) Ethernet(r Row) *Ethernet { return (*Ethernet)(v.at(v.Start[r])) }

// IP4 views the network header of row r.
func (v *Vector) IP4(r Row) *IP4 { return (*IP4)(v.at(v.L3[r])) }

// IP6 views the network header of row r.
func (v *Vector) IP6(r Row) *IP6 { return (*IP6)(v.at(v.L3[r])) }

// UDP views the transport header of row r.
func (v *Vector) UDP(r Row) *UDP { return (*UDP)(v.at(v.L4[r])) }

// TCP views the transport header of row r.
func (v *Vector) TCP(r Row) *TCP { return (*TCP)(v.at(v.L4[r])) }

// ICMP views the transport header of row r.
func (v *Vector) ICMP(r Row) *ICMP { return (*ICMP)(v.at(v.L4[r])) }

// PrefetchFrames starts loading the first cache line of n rows, from the first.
func (v *Vector) PrefetchFrames(first, n int) { Prefetch(v.memory, v.Start[first:first+n]) }
