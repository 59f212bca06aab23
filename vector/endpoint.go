package vector

import (
	"encoding/binary"
	"net/netip"
)

// Endpoint is an IPv4 address above a 16-bit port. The identifier of an ICMP query is its port.
type Endpoint uint64

// NewEndpoint joins an address and a port.
func NewEndpoint(address uint32, port uint16) Endpoint { return Endpoint(address)<<16 | Endpoint(port) }

func (e Endpoint) Address() uint32 { return uint32(e >> 16) }
func (e Endpoint) Port() uint16    { return uint16(e) }

// In returns the endpoint with a VRF, which it keeps in the bits above its address. One that is to be
// written into a packet must have none.
func (e Endpoint) In(vrf VRF) Endpoint { return e&(1<<48-1) | Endpoint(vrf)<<48 }

// VRF returns what [Endpoint.In] was given, or 0.
func (e Endpoint) VRF() VRF { return VRF(e >> 48) }

// Host returns the endpoint without its port.
func (e Endpoint) Host() Endpoint { return e &^ 0xffff }

// AddrPort returns the endpoint in the standard library's form.
func (e Endpoint) AddrPort() netip.AddrPort { return netip.AddrPortFrom(Addr4(e.Address()), e.Port()) }

// Addr4 returns the IPv4 address with a number.
func Addr4(n uint32) netip.Addr {
	return netip.AddrFrom4([4]byte{byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)})
}

// Number4 undoes [Addr4].
func Number4(addr netip.Addr) uint32 {
	bytes := addr.As4()
	return binary.BigEndian.Uint32(bytes[:])
}

// Side is one of a packet's two endpoints.
type Side uint8

// The sides.
const (
	Source Side = iota
	Destination
)

// Address returns one of the header's addresses as a number.
func (h *IP4) Address(side Side) uint32 { return binary.BigEndian.Uint32(h[12+4*(side&1):]) }
