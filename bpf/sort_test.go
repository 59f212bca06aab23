package bpf_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"weft/bpf"
	"weft/test/needs"
	"weft/vector"
)

// sample is a frame, by the fields that the program looks at.
type sample struct {
	to, client            vector.MAC
	vlan, etherType, port uint16
	dst                   netip.Addr
	proto, options        uint8
	laterFragment         bool
}

func (s sample) frame() []byte {
	be := binary.BigEndian
	f := slices.Concat(s.to[:], make([]byte, 6))
	if s.vlan != 0 {
		f = be.AppendUint16(be.AppendUint16(f, []uint16{0x8100, 0x88a8}[s.port%2]), 0xe000|s.vlan)
	}
	f = be.AppendUint16(f, s.etherType)
	switch s.etherType {
	case vector.TypeARP:
		f = slices.Concat(f, make([]byte, 24), s.dst.AsSlice())
	case vector.TypeIP4:
		header := []byte{0x45 + s.options, 6: 0x60, 9: s.proto, 15: 0}
		if s.laterFragment {
			header[7] = 1
		}
		f = slices.Concat(f, header, s.dst.AsSlice(), make([]byte, 4*s.options))
	case vector.TypeIP6:
		f = slices.Concat(f, []byte{0x60, 6: s.proto, 23: 0}, s.dst.AsSlice())
	}
	return slices.Concat(f, be.AppendUint16([]byte{0, 0}, s.port), make([]byte, 32), s.client[:])
}

// twin says whether Linux gets the frame, and whether only as a broadcast.
func twin(p *bpf.Policy, s sample) (linux, broadcast bool) {
	ruled := func(match func(bpf.Rule) bool) bool { return slices.ContainsFunc(p.Rules, match) }
	owner := p.Addresses[s.dst]
	switch {
	case s.vlan != 0:
		return ruled(func(r bpf.Rule) bool { return r.VLAN == s.vlan }), false
	case ruled(func(r bpf.Rule) bool { return r.EtherType == s.etherType || r.MAC == s.to }):
		return true, false
	case s.etherType == vector.TypeARP:
		return p.Station && owner != bpf.Weft, false
	case s.etherType != vector.TypeIP4 && s.etherType != vector.TypeIP6:
		return p.Station && s.to.Group(), false
	case s.laterFragment && s.dst.Is4():
		s.port = 0
	}
	group := s.to.Group() && (s.dst.IsMulticast() || s.dst.String() == "255.255.255.255")
	if owner == bpf.Linux && p.Leaves() || group && p.Station || ruled(func(r bpf.Rule) bool {
		reaches := r.Dst.Contains(s.dst) || !r.Dst.IsValid() && r.HasProto && (group || owner == bpf.Elsewhere)
		return reaches && (!r.HasProto || r.Proto == s.proto) && (r.LastPort == 0 || r.FirstPort <= s.port && s.port <= r.LastPort)
	}) {
		return true, false
	}
	dhcp := s.dst.Is4() && s.proto == vector.ProtoUDP && s.port == 68 && s.client == p.Lessee && owner != bpf.Weft
	return dhcp, dhcp
}

type dice struct{ *rand.Rand }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

func (d dice) mac() vector.MAC {
	return pick(d, vector.MAC{2, 0, 0, 0, 0, 1}, vector.MAC{2, 0, 0, 0, 0, 2}, vector.MAC{0x82, 0, 0, 0xff, 0, 1})
}

func (d dice) unicast() netip.Addr {
	return netip.MustParseAddr(pick(d, "10.0.0.1", "10.0.0.2", "10.0.128.1", "198.18.0.1", "2001:db8::1", "2001:db8::2", "fe80::1", "::ffff:10.0.0.1"))
}

func (d dice) rule() (r bpf.Rule) {
	switch d.IntN(8) {
	case 0:
		return bpf.Rule{VLAN: pick[uint16](d, 1, 4094)}
	case 1:
		return bpf.Rule{EtherType: 0x88cc}
	case 2:
		return bpf.Rule{MAC: d.mac()}
	case 3, 4, 5:
		addr := d.unicast()
		r.Dst, _ = addr.Prefix(pick(d, 0, 17, addr.BitLen()-1, addr.BitLen()))
	}
	if r.HasProto = !r.Dst.IsValid() || d.IntN(2) == 0; r.HasProto {
		if r.Proto = pick[uint8](d, 0, 6, 17); d.IntN(2) == 0 {
			r.FirstPort, r.LastPort = pick[uint16](d, 22, 23), pick[uint16](d, 23, 65535)
		}
	}
	return r
}

func (d dice) sample() sample {
	s := sample{
		to: pick(d, d.mac(), d.mac(), vector.MAC{1, 0, 0x5e}), client: d.mac(), vlan: pick[uint16](d, 0, 0, 0, 0, 0, 0, 1, 2, 4094),
		port: pick[uint16](d, 21, 22, 23, 24, 68, 68, 65535), proto: pick[uint8](d, 0, 6, 17, 17), options: pick[uint8](d, 0, 0, 10),
		dst:           pick(d, d.unicast(), d.unicast(), netip.MustParseAddr(pick(d, "224.0.0.5", "240.0.0.1", "255.255.255.255", "ff02::1"))),
		laterFragment: d.IntN(8) == 0, etherType: vector.TypeIP6,
	}
	if s.dst.Is4() {
		s.etherType = pick[uint16](d, vector.TypeIP4, vector.TypeIP4, vector.TypeIP4, vector.TypeARP, 0x88cc, 0x8809)
	}
	return s
}

func TestProgramAgreesWithItsTwin(t *testing.T) {
	needs.Root(t)
	bare, err := bpf.Load(1)
	if err != nil {
		t.Fatal(err)
	}
	defer bare.Close()
	d, outcomes := dice{rand.New(rand.NewPCG(1, 2))}, map[[2]bool]int{}
	for round := range 60 {
		policy := &bpf.Policy{Station: d.IntN(2) == 0, Lessee: pick(d, d.mac(), vector.MAC{}), Addresses: map[netip.Addr]bpf.Owner{}}
		for range 4 {
			policy.Addresses[d.unicast()] = pick(d, bpf.Weft, bpf.Linux, bpf.Elsewhere)
		}
		for range []int{300, d.IntN(5)}[min(round, 1)] {
			policy.Rules = append(policy.Rules, d.rule())
		}
		program, err := bare.With(policy)
		if err != nil {
			t.Fatalf("%+v: %+v", policy, err)
		}
		for range 500 {
			s := d.sample()
			linux, broadcast := twin(policy, s)
			outcomes[[2]bool{linux, broadcast}]++
			want := s.frame()
			if !linux {
				want = nil
			} else if broadcast {
				copy(want, bytes.Repeat([]byte{0xff}, 6))
			}
			if got, err := program.Run(s.frame()); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("%+v\nwith %+v:\ngot %x, %v\nwant %x", s, policy, got, err, want)
			}
		}
		program.Close()
	}
	if len(outcomes) != 3 {
		t.Errorf("the outcomes were only %v", outcomes)
	}
}
