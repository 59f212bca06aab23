package tunnel

import (
	"cmp"
	"slices"
	"sync/atomic"

	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/nodes/track"
	"weft/vector"
)

// Tunnel is a tunnel of a running configuration. What every packet needs comes first.
type Tunnel struct {
	// template ends in the outer headers, as they are for a packet of length 0.
	template [templateLen]byte
	Path     *Path
	// MTU is that of the underlay.
	MTU      uint32
	sieved   uint32 // the longest outer packet that a sieve may make: MTU, or 0
	hop      uint32
	sum      uint32 // of the template's IPv4 header
	out      vector.Interface
	vrf      vector.VRF
	ID       vector.Interface
	overhead uint32 // what an outer packet has more than the inner one

	Link        *iface.Link
	Format      Format
	Protocol    Protocol
	ends        Ends
	version     ip.Version
	inbound     []byte // the two addresses, as the peer's packets have them
	underlay    []*iface.Link
	way         ip.Way
	followsPath bool // its MTU has not been set above what the underlay allows
	leaks       bool // its source is inside a NAT, and its route leads out
}

const templateLen = 96

// Kind is the tunnels of one protocol.
type Kind struct {
	name  string
	ByID  vector.PerInterface[*Tunnel]
	Index [2]Index // by IP version
	All   []*Tunnel
	*set
}

// Over reports whether any of the tunnels has outer packets of an IP version.
func (k *Kind) Over(v ip.Version) bool {
	return slices.ContainsFunc(k.All, func(t *Tunnel) bool { return t.version == v })
}

// set is all tunnels.
type set struct {
	all     []*Tunnel
	kinds   map[string]*Kind
	byID    vector.PerInterface[*Tunnel]
	byPath  [2]Index // one tunnel for each path
	paths   map[pathKey]*Path
	several bool // some tunnel has more than one next hop
	// Partial marks the interfaces by which packets can come with unfinished checksums.
	Partial vector.PerInterface[bool]
	// learnedUntil is when the last learned MTU expires.
	learnedUntil *atomic.Int64
}

type pathKey struct {
	Ends
	proto uint8
	port  uint16
}

// Running returns the tunnels of a kind that a build has made, or nil if there are none.
func Running(r *control.Running, kind string) *Kind {
	if s := control.Shared[set](r); s != nil {
		return s.kinds[kind]
	}
	return nil
}

// newSet returns nil if there are no tunnels.
func newSet(b *control.Build) *set {
	links := slices.DeleteFunc(slices.Clone(iface.Running(b.Running).All), func(l *iface.Link) bool {
		_, ok := l.Driver.(driver)
		return !ok
	})
	if len(links) == 0 {
		return nil
	}
	previous := cmp.Or(control.Shared[set](b.Previous), &set{learnedUntil: new(atomic.Int64)})
	router, s := ip.Running(b.Running), &set{
		kinds: map[string]*Kind{}, paths: map[pathKey]*Path{}, byPath: [2]Index{newIndex(len(links)), newIndex(len(links))},
		learnedUntil: previous.learnedUntil,
	}
	for _, link := range router.Links.All {
		*s.Partial.At(link.ID) = link.Info.PartialChecksums
	}
	for _, link := range links {
		t := newTunnel(link)
		if link.Info.Carrier {
			t.route(router, track.Need(b).Boundary)
			s.several = s.several || len(t.way.Hops()) > 1
		}
		key := pathKey{t.ends, t.Format.Proto, t.Format.Port}
		t.Path = cmp.Or(s.paths[key], previous.paths[key], newPath())
		s.all, *s.byID.At(t.ID), s.paths[key] = append(s.all, t), t, t.Path

		name := t.Protocol.Kind()
		if s.kinds[name] == nil {
			s.kinds[name] = &Kind{name: name, Index: [2]Index{newIndex(len(links)), newIndex(len(links))}, set: s}
		}
		k := s.kinds[name]
		k.All, *k.ByID.At(t.ID) = append(k.All, t), t
		k.Index[t.version].add(t, Rest(t.vrf, t.Format.Service, t.Format.ID))
		s.byPath[t.version].add(t, Rest(t.vrf, t.Format.Port, uint32(t.Format.Proto)))
	}
	return s
}

func newTunnel(link *iface.Link) *Tunnel {
	d := link.Driver.(driver)
	t := &Tunnel{
		ID: link.ID, vrf: d.VRF, Link: link, Format: d.Format(), Protocol: d.Protocol, ends: d.Ends, version: ip.VersionOf(d.Src), overhead: uint32(d.overhead()),
		inbound: slices.Concat(d.Dst.AsSlice(), d.Src.AsSlice()), followsPath: link.MTU <= link.Info.MTU,
	}
	headers := t.headers()
	copy(headers[vector.EthernetLen+t.version.HeaderLen():], t.Format.Header)
	if t.version == ip.V6 {
		(*vector.Ethernet)(headers).SetType(vector.TypeIP6)
		(*vector.IP6)(headers[vector.EthernetLen:]).Fill(d.Src, d.Dst, t.Format.Proto, ip.OwnTTL, 0)
		return t
	}
	(*vector.Ethernet)(headers).SetType(vector.TypeIP4)
	h := (*vector.IP4)(headers[vector.EthernetLen:])
	h.Fill(d.Src, d.Dst, t.Format.Proto, ip.OwnTTL, 0, -vector.IP4Len)
	h.SetFragmentWord(vector.DontFragment)
	clear(h[vector.IP4Checksum:][:2])
	t.sum = uint32(h.Sum().Fold())
	return t
}

func (t *Tunnel) headers() []byte {
	return t.template[templateLen-vector.EthernetLen-t.version.HeaderLen()-len(t.Format.Header):]
}

// overhead is how much longer an outer IP packet is than the inner one.
func (d driver) overhead() int {
	f := d.Format()
	n := ip.VersionOf(d.Src).HeaderLen() + len(f.Header)
	if f.Frames {
		n += vector.EthernetLen
	}
	return n
}
