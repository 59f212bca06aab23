package conntrack

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"weft/test/packets"
)

// play sends packets: "udp", or the flags of a TCP segment. One from the server starts with <.
func (r *rig) play(p packets.IP, steps string) (id ID) {
	var next [2]uint32
	for step := range strings.FieldsSeq(steps) {
		from, side := p, 0
		if flags, reply := strings.CutPrefix(step, "<"); reply {
			from, side, step = p.Reversed(), 1, flags
		}
		frame := from.TCP(packets.Segment{Flags: step, Seq: next[side], Ack: next[1-side], Window: 1000})
		if step == "udp" {
			frame = from.UDP(nil)
		} else if strings.ContainsAny(step, "SF") {
			next[side]++
		}
		id = r.send(frame)
	}
	return id
}

func TestWhichFlowsMakeWay(t *testing.T) {
	for steps, evictable := range map[string]bool{
		"udp": true, "udp udp": true, "udp <udp": false,
		"S": true, "S <SA": true, "S <S": true, "S <RA": true, "S <SA A": false, "S <SA A R": true,
		"S <SA A FA": false, "S <SA A FA <A": false, "S <SA A FA <FA": false, "S <SA A FA <FA A": true,
		"A": true, "A <A": false,
	} {
		for n := range 2 {
			for _, moved := range []bool{false, true} {
				r := newRig(t, 1)
				if r.play(client(n), steps); moved {
					r.resize(1)
				}
				opened := r.play(client(2), "udp") != 0
				if _, kept := r.records()[client(n).Src]; opened != evictable || kept == evictable || (r.Evicted == 1) != evictable {
					t.Errorf("after %q a new flow is opened: %t, the old one is kept: %t, and %d are evicted", steps, opened, kept, r.Evicted)
				}
			}
		}
	}
}

func TestFloodEvictsOldestFirst(t *testing.T) {
	const limit = 200
	r := newRig(t, limit)
	var established, unconfirmed []int
	for n := range 20 * limit {
		if n%50 == 7 {
			r.play(client(n), "S <SA A")
			established = append(established, n)
		} else {
			r.play(client(n), "S")
			unconfirmed = append(unconfirmed, n)
		}
		if n < limit || n%37 != 0 {
			continue
		}
		flows := r.records()
		for _, kept := range slices.Concat(established, unconfirmed[len(unconfirmed)-(limit-len(established)):]) {
			if _, ok := flows[client(kept).Src]; !ok {
				t.Fatalf("by flow %d, flow %d has been evicted", n, kept)
			}
		}
	}
}

func TestShrinkingKeepsEstablishedFlows(t *testing.T) {
	r := newRig(t, 100)
	for n := range 100 {
		r.play(client(n), []string{"S", "udp", "S <SA A R", "S <SA A"}[n%4])
	}
	r.resize(30)
	for n := 3; n < 100; n += 4 {
		if r.find(client(n).TCP(packets.Segment{Flags: "A"}), 0) == 0 {
			t.Errorf("flow %d is lost", n)
		}
	}
	if r.resize(10); len(r.records()) != 10 {
		t.Errorf("a table for 10 has %d flows", len(r.records()))
	}
}

func TestNextMemberAgainstAScan(t *testing.T) {
	for _, limit := range []int{1, 63, 64, 4095, 4096, 20_000} {
		s, err := newIDSet(limit)
		if err != nil {
			t.Fatal(err)
		}
		defer s.free()
		random := rand.New(rand.NewPCG(1, 0))
		anyID := func() ID {
			return ID([]int{1, limit, 1 + random.IntN(limit), 1 + random.IntN(min(limit, 130))}[random.IntN(4)])
		}
		var members []ID
		for range 3000 {
			id, in := anyID(), random.IntN(8) > len(members)
			if !in && len(members) > 0 {
				id = members[random.IntN(len(members))]
			}
			s.set(id, in)
			if members = slices.DeleteFunc(members, func(m ID) bool { return m == id }); in {
				members = append(members, id)
			}
			slices.Sort(members)
			from, want := anyID()-ID(random.IntN(2)), ID(0)
			if len(members) > 0 {
				want = members[max(slices.IndexFunc(members, func(m ID) bool { return m > from }), 0)]
			}
			if got := s.after(from); got != want {
				t.Fatalf("in %v, %d comes after %d", members, got, from)
			}
		}
	}
}
