package nat

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync/atomic"

	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/nodes/track"
	"weft/vector"
	"weft/vector/prefix"
)

// anyUplink marks an address that may leave by any outside interface.
const anyUplink = vector.Local

// externalAddress is an address that the NAT answers for.
type externalAddress struct {
	number  uint32
	uplink  vector.Interface // the outside interface that has it, if any has
	dynamic bool
	ports   *address // if it is dynamic
	slot    uint16
	own     vector.Endpoint // the address itself, in the VRF of its uplink

	host     vector.Endpoint // the inside host that has all of it, or 0
	forwards []forward       // in order of key
	barred   [spaces]*portBitmap
	served   *atomic.Pointer[served] // if it is dynamic, and a paired interface has it
}

// forward is a static mapping, one way.
type forward struct {
	key forwardKey
	to  vector.Endpoint
}

type forwardKey struct {
	end   vector.Endpoint
	proto uint8 // 0 for a whole address
}

func compareKey(f forward, key forwardKey) int {
	if f.key.end != key.end {
		return cmp.Compare(f.key.end, key.end)
	}
	return cmp.Compare(f.key.proto, key.proto)
}

// externals is all outside addresses and static mappings.
type externals struct {
	list      []externalAddress // in order
	table     *prefix.Table     // gives each its place in the list, from 1
	fromLocal []forward         // in order of key
	hairpin   vector.Interface  // the outside interface for addresses that belong to none
}

func (x *externals) find(number uint32) *externalAddress {
	if n := x.table.Get4(number); n != 0 {
		return &x.list[n-1]
	}
	return nil
}

// static returns the inside endpoint that a static mapping gives a port, or 0.
func (e *externalAddress) static(port uint16, proto uint8) vector.Endpoint {
	if len(e.forwards) > 0 {
		if i, found := slices.BinarySearchFunc(e.forwards, forwardKey{vector.NewEndpoint(e.number, port), proto}, compareKey); found {
			return e.forwards[i].to
		}
	}
	if e.host == 0 {
		return 0
	}
	return e.host | vector.Endpoint(port)
}

// staticInside is like [externalAddress.static], for any endpoint.
func (x *externals) staticInside(outside vector.Endpoint, proto uint8) vector.Endpoint {
	if e := x.find(outside.Address()); e != nil {
		return e.static(outside.Port(), proto)
	}
	return 0
}

// staticOutside returns the endpoint that a static mapping gives what leaves by an interface, or 0.
func (x *externals) staticOutside(inside vector.Endpoint, proto uint8, out vector.Interface) vector.Endpoint {
	for _, key := range [...]forwardKey{{inside, proto}, {inside.Host(), 0}} {
		for i, _ := slices.BinarySearchFunc(x.fromLocal, key, compareKey); i < len(x.fromLocal) && x.fromLocal[i].key == key; i++ {
			to := x.fromLocal[i].to
			if uplink := x.find(to.Address()).uplink; uplink != anyUplink && uplink != out {
				continue
			} else if key.proto == 0 {
				return to | vector.Endpoint(inside.Port())
			}
			return to
		}
	}
	return 0
}

// listExternals resolves the settings. What follows an interface that has no address is left out.
func (p *pool) listExternals(c *control.Config) error {
	s, all := p.settings, map[netip.Addr]*externalAddress{}
	get := func(addr netip.Addr) *externalAddress {
		if all[addr] == nil {
			all[addr] = &externalAddress{number: vector.Number4(addr)}
		}
		return all[addr]
	}
	for addr := range s.addresses {
		get(addr).dynamic = true
	}
	for i := range s.masquerade {
		if addr, ok := p.addressOf[i]; ok {
			get(addr).dynamic = true
		}
	}
	given := map[outer]vector.Endpoint{}
	for _, o := range slices.SortedFunc(maps.Keys(s.statics), outer.compare) { // those that follow an interface first
		local, resolved := s.statics[o], outer{addr: cmp.Or(o.addr, p.addressOf[o.uplink]), proto: o.proto, port: o.port}
		if other, taken := given[resolved]; taken && other != local && !p.paired[resolved.addr] {
			return fmt.Errorf("two static mappings have one external end: %s, and %s", describeStatic(c, o, local), describeStatic(c, resolved, other))
		} else if resolved.addr.IsValid() && !taken {
			given[resolved] = local
			p.addStatic(get(resolved.addr), resolved, local)
		}
	}
	for _, i := range slices.Backward(slices.Sorted(maps.Keys(s.realms))) {
		if s.realms[i] == track.Outside {
			if p.hairpin = i; all[p.addressOf[i]] != nil {
				all[p.addressOf[i]].uplink = i
			}
		}
	}
	editor := prefix.New()
	for _, addr := range slices.SortedFunc(maps.Keys(all), netip.Addr.Compare) {
		e := all[addr]
		e.dynamic, e.own = e.dynamic && e.host == 0, vector.NewEndpoint(e.number, 0).In(ip.VRFOf(c, cmp.Or(e.uplink, p.hairpin)))
		slices.SortFunc(e.forwards, func(a, b forward) int { return compareKey(a, b.key) })
		p.list = append(p.list, *e)
		editor.Paint(netip.PrefixFrom(addr, 32), uint32(len(p.list)))
	}
	p.table = editor.Table()
	slices.SortStableFunc(p.fromLocal, func(a, b forward) int { return compareKey(a, b.key) })
	return nil
}

func (x *externals) addStatic(e *externalAddress, o outer, local vector.Endpoint) {
	outside := vector.NewEndpoint(e.number, o.port)
	x.fromLocal = append(x.fromLocal, forward{forwardKey{local, o.proto}, outside})
	if o.proto == 0 {
		e.host = local
		return
	}
	e.forwards = append(e.forwards, forward{forwardKey{outside, o.proto}, local})
	if barred := &e.barred[spaceOf(o.proto)]; e.dynamic && o.port >= firstPort {
		if *barred == nil {
			*barred = new(portBitmap)
		}
		setPort(*barred, o.port)
	}
}
