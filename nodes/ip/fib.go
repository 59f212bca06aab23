package ip

import (
	"maps"
	"net/netip"
	"slices"

	"weft/vector"
	"weft/vector/prefix"
)

// fib is the table of one VRF.
type fib struct {
	// Compiled has the routes that follow from addresses, over the configured, over the learned.
	prefix.Compiled[uint32]
	addresses []Address     // but for link-local ones; the configured come first
	fallback  [2]netip.Addr // a source for interfaces that have no address
}

// A flat root saves two steps of a lookup, and takes 256 kB. The lowest VRFs have one, and so do large tables.
const flatVRFs, flatRoutes = 16, 1000

// fixedRoutes are the ranges that no route can make forwardable (RFC 1812 §5.3.7, RFC 4291 §2.5).
func fixedRoutes() []prefix.Fixed {
	to := func(p string, kind HopKind) prefix.Fixed {
		return prefix.Fixed{Prefix: netip.MustParsePrefix(p), Number: uint32(kind)}
	}
	return []prefix.Fixed{
		to("0.0.0.0/8", Martian), to("127.0.0.0/8", Martian), to("224.0.0.0/4", Local), to("255.255.255.255/32", Local),
		to("::/127", Martian), to("::ffff:0:0/96", Martian), to("fe80::/10", LinkLocal), to("ff00::/8", Local),
	}
}

func everything(v Version) netip.Prefix {
	return netip.PrefixFrom([...]netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()}[v], 0)
}

func itself(n uint32) uint32 { return n }

// compileTables makes the table of each VRF from its predecessor.
func (r *Router) compileTables(previous *Router, addresses []Address) {
	vrfs, fixed, empty := r.settings.vrfs(), fixedRoutes(), prefix.NewMap[uint32]()
	none, nothing := &fib{}, prefix.NewCompact().Table()
	none.Tables = [2]*prefix.Table{nothing, nothing}
	r.fibs = slices.Repeat([]*fib{none}, int(vrfs[len(vrfs)-1])+2)
	for _, vrf := range vrfs {
		r.fibs[vrf] = &fib{}
	}
	for _, a := range addresses {
		if f, addr := r.fibs[r.VRF(a.Interface)], a.Prefix.Addr(); !linkLocal(addr) {
			if f.addresses = append(f.addresses, a); !f.fallback[VersionOf(addr)].IsValid() {
				f.fallback[VersionOf(addr)] = addr
			}
		}
	}
	claims := map[vector.VRF][]netip.Addr{}
	for c := range r.settings.claimed {
		claims[c.vrf] = append(claims[c.vrf], c.addr)
	}
	sameClaims := previous != nil && (previous.settings == r.settings || maps.Equal(previous.settings.claimed, r.settings.claimed))
	for place, vrf := range vrfs {
		f, old, layers := r.fibs[vrf], &fib{}, prefix.Stack[uint32]{empty, empty, empty}
		if previous != nil && previous.settings.has(vrf) {
			old = previous.fibs[vrf]
		}
		if sameClaims && old.Source != nil && slices.Equal(old.addresses, f.addresses) {
			layers[0] = old.Source[0]
		} else {
			layers[0] = derive(f.addresses, claims[vrf])
		}
		for i, origin := range [...]*routes{&r.settings.routes, &r.learned.routes} {
			if table := origin.tables[vrf]; table != nil {
				layers[1+i] = *table
			}
		}
		compact := func(v Version) bool { return place >= flatVRFs && countRoutes(layers, v) < flatRoutes }
		f.Compiled = layers.Compile(old.Compiled, itself, fixed, [2]bool{compact(V4), compact(V6)})
	}
}

// countRoutes counts a prefix once for each origin that has it.
func countRoutes(layers prefix.Stack[uint32], v Version) (n int) {
	for _, layer := range layers {
		n += [...]int{V4: layer.Size4(), V6: layer.Size6()}[v]
	}
	return n
}

// derive returns the routes that follow from addresses. Of two on one network, the first counts.
func derive(addresses []Address, claims []netip.Addr) prefix.Map[uint32] {
	empty := prefix.NewMap[uint32]()
	derived := empty.Edit()
	set := func(p netip.Prefix, n uint32) { derived.Update(p, func(old *uint32) { *old = n }) }
	for _, addr := range claims {
		set(host(addr), uint32(Claimed))
	}
	for _, a := range slices.Backward(addresses) {
		set(a.Prefix.Masked(), OnLink(a.Interface))
		if broadcast, ok := broadcastOf(a.Prefix); ok {
			set(host(broadcast), uint32(Broadcast))
		}
	}
	for _, a := range slices.Backward(addresses) {
		set(host(a.Prefix.Addr()), ownOn.number(uint32(a.Interface)))
	}
	derived.Seal()
	return derived
}

// fib returns the table of a VRF. It is empty for one that has gone while a packet waited.
func (r *Router) fib(vrf vector.VRF) *fib { return r.fibs[min(int(vrf), len(r.fibs)-1)] }

// maxLookups bounds the tables that one packet is looked up in, and so ends loops among them.
const maxLookups = 8

// find returns the number of the hop towards an address in network order. It is no [Lookup].
func (r *Router) find(vrf vector.VRF, v Version, key []byte) uint32 {
	for range maxLookups {
		n := r.fib(vrf).Tables[v].GetBytes(key)
		if r.Hops[n].Kind != Lookup {
			return n
		}
		vrf = r.Hops[n].VRF
	}
	return uint32(Unreachable)
}

func (r *Router) findAddr(vrf vector.VRF, addr netip.Addr) uint32 {
	if !addr.IsValid() {
		return uint32(Unreachable)
	}
	key := addr.As16()
	return r.find(vrf, VersionOf(addr), key[len(key)-addr.BitLen()/8:])
}
