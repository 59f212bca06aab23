package conntrack

import (
	"maps"
	"math"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"testing"

	"weft/test/packets"
	"weft/vector"
)

// twin is UDP flows, by their client.
type twin map[netip.AddrPort]Record

func (flows twin) age(seconds int) {
	for src, f := range flows {
		if f.Expires -= uint32(seconds); int32(f.Expires) < 0 {
			delete(flows, src)
		} else {
			flows[src] = f
		}
	}
}

func (flows twin) count(p packets.IP, d Direction, length int, now int64) {
	f, known := flows[p.Src]
	if !known {
		f = Record{Tuple: Tuple{p.Src, p.Dst, vector.ProtoUDP}, First: now}
	}
	f.Packets[d]++
	f.Bytes[d] += uint64(length)
	if f.Last, f.Expires = now, 30; f.Packets[Reply] > 0 {
		f.State, f.Expires = UDPReplied, 120
	}
	flows[p.Src] = f
}

func TestTableAgainstAMap(t *testing.T) {
	const clients = 300
	r, flows, random := newRig(t, clients), twin{}, rand.New(rand.NewPCG(1, 0))
	r.tick = math.MaxUint32 - 500 // it wraps on the way
	for step := range 40_000 {
		p, length := client(random.IntN(clients)), 48+random.IntN(100)
		_, known := flows[p.Src]
		id := r.find(p.Reversed().UDP(nil), 0)
		if (id != 0) != known || r.find(p.UDP(nil), 1) != 0 {
			t.Fatalf("step %d: %v has flow %d; want one: %t, and none in another zone", step, p.Src, id, known)
		}
		switch roll := random.IntN(1000); {
		case roll < 1:
			r.resize(clients + random.IntN(2)*random.IntN(5000))
		case roll < 10:
			seconds := random.IntN(1 << random.IntN(7))
			r.wait(seconds)
			flows.age(seconds)
		case roll < 20:
			r.Sweep(random.IntN(50))
		case roll < 23:
			if got := r.records(); !maps.Equal(got, flows) || r.Len() != len(flows) {
				t.Fatalf("step %d: %d flows of %d entries differ from the twin's %d", step, len(got), r.Len(), len(flows))
			}
		case roll < 120 && known:
			r.Remove(id)
			delete(flows, p.Src)
		case roll < 300 && known:
			r.send(p.Reversed().Sized(length))
			flows.count(p, Reply, length, r.now)
		default:
			r.send(p.Sized(length))
			flows.count(p, Original, length, r.now)
		}
	}
}

func TestSweepTakesBackExpiredFlowsInBoundedSteps(t *testing.T) {
	for _, seconds := range []int{31, 1 << 32} {
		r := newRig(t, 100)
		for n := range 100 {
			r.send(client(n).UDP(nil))
		}
		r.wait(seconds)
		for left := 90; left >= 0; left -= 10 {
			if r.Sweep(10); r.Len() != left {
				t.Fatalf("after %d seconds %d entries are left, want %d", seconds, r.Len(), left)
			}
		}
	}
}

func TestCountsOutgrow32Bits(t *testing.T) {
	r, p := newRig(t, 1), client(1)
	r.Flow(r.send(p.Sized(100))).counts = [2]count{{math.MaxUint32, 5}, {5, math.MaxUint32}}
	r.send(p.Sized(100))
	r.send(p.Reversed().Sized(100))
	r.resize(1)
	if got := r.records()[p.Src]; got.Packets != [2]uint64{1 << 32, 6} || got.Bytes != [2]uint64{105, 1<<32 + 99} {
		t.Errorf("the flow is %+v", got)
	}

	r.Remove(1)
	r.Flow(r.send(p.Sized(100))).counts[Original].bytes = math.MaxUint32
	r.send(p.Sized(100))
	if got := r.records()[p.Src]; got.Packets != [2]uint64{2, 0} || got.Bytes != [2]uint64{1<<32 + 99, 0} {
		t.Errorf("the next flow in its entry is %+v", got)
	}
}

func TestReusedEntryKeepsNothing(t *testing.T) {
	used, fresh := newRig(t, 1), newRig(t, 1)
	used.Unbound = func(Binding, int64) {}
	id := used.play(client(0), "S <SA A FA")
	used.Bind(id, Binding{Outside: 1 << 20, Inbound: true, Owner: 9})
	used.Splice(id, 9)
	used.Flow(id).Generation, used.Flow(id).Paths = 9, [2]Path{{1, 2}, {2, 1}}
	used.Remove(id)
	for _, r := range []*rig{used, fresh} {
		r.play(client(2), "S")
	}
	if *used.Flow(id) != *fresh.Flow(id) || used.details.Items[id] != fresh.details.Items[id] || used.expendable[1].members != 0 {
		t.Errorf("the entry is %+v %+v, want %+v %+v", *used.Flow(id), used.details.Items[id], *fresh.Flow(id), fresh.details.Items[id])
	}
}

// arrayBytes adds up all that is mapped for a value.
func arrayBytes(v reflect.Value) (total int) {
	switch v.Kind() {
	case reflect.Struct:
		if items := v.FieldByName("Items"); items.IsValid() {
			return items.Len() * int(items.Type().Elem().Size())
		}
		for i := range v.NumField() {
			total += arrayBytes(v.Field(i))
		}
	case reflect.Array:
		for i := range v.Len() {
			total += arrayBytes(v.Index(i))
		}
	default:
	}
	return total
}

func TestBytesPerFlow(t *testing.T) {
	const limit = 1_000_000
	table := reflect.ValueOf(newTable(t, limit, 0)).Elem()
	// Only IPv6 flows touch wide, and only IPv4 ones have an owner. Crossings do not grow with flows. Marks are only for export.
	most := arrayBytes(table) - arrayBytes(table.FieldByName("owners")) - arrayBytes(table.FieldByName("crossings")) -
		arrayBytes(table.FieldByName("marks"))
	if BytesPerFlow > 192 || (most+limit-1)/limit != BytesPerFlow {
		t.Errorf("BytesPerFlow is %d, and a million flows can take %d", BytesPerFlow, most)
	}
}

func TestCollisionsUnderOneKeyAreSpreadUnderAnother(t *testing.T) {
	const limit, crafted = 3000, 100
	known, secret := newTable(t, limit, 1), newTable(t, limit, 2)
	for name, vary := range map[string]func(n uint32) (src, dst uint64){
		"address": func(n uint32) (uint64, uint64) { return end(n, 1), end(1<<31, 80) },
		"ports":   func(n uint32) (uint64, uint64) { return end(1, uint16(n)), end(2, uint16(n>>16)) },
		"both":    func(n uint32) (uint64, uint64) { return end(n, 1), end(n, 2) },
	} {
		filled := map[uint32]int{}
		for n, found := uint32(0), 0; found < crafted; n++ {
			src, dst := vary(n)
			if key, _ := makeKey(src, dst, kindUsed|vector.ProtoUDP, 0); known.home(key).Bucket == 0 {
				filled[secret.home(key).Bucket]++
				found++
			}
		}
		if fullest := slices.Max(slices.Collect(maps.Values(filled))); fullest > 4 {
			t.Errorf("varying the %s put %d of %d flows in one bucket", name, fullest, crafted)
		}
	}
}

func TestAddressesThatHashAlikeAreTwoFlows(t *testing.T) {
	r, seen := newRig(t, 2), map[uint32][16]byte{}
	for random := rand.NewChaCha8([32]byte{}); ; {
		address := [16]byte{0x20, 1}
		_, _ = random.Read(address[8:])
		other, collides := seen[uint32(r.hasher.Address(&address))]
		if seen[uint32(r.hasher.Address(&address))] = address; !collides {
			continue
		}
		p, q := client(1), client(1)
		p.Src, q.Src = netip.AddrPortFrom(netip.AddrFrom16(address), 1), netip.AddrPortFrom(netip.AddrFrom16(other), 1)
		if first, second := r.send(p.UDP(nil)), r.send(q.UDP(nil)); first == second || r.find(q.Reversed().UDP(nil), 0) != second {
			t.Errorf("%v and %v have flows %d and %d", p.Src, q.Src, first, second)
		}
		return
	}
}
