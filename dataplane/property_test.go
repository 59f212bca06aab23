package dataplane

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

// model is a random graph of nodes named by number. What a node does with a packet depends only on
// the packet and on how many nodes it has seen.
type model struct {
	edges   [][]Target
	forward bool // no edge closes a cycle or queues
}

func randomModel(random *rand.Rand) model {
	m := model{edges: make([][]Target, 1+random.IntN(1<<random.IntN(8))), forward: random.IntN(3) == 0}
	for node := range m.edges {
		for range 1 + random.IntN(4) {
			to := random.IntN(len(m.edges))
			target := To(fmt.Sprint(to))
			switch kind := random.IntN(10); {
			case kind == 0:
				target = Drop("no")
			case kind == 1, m.forward && to <= node:
				target = Consume()
			case kind == 2 && !m.forward:
				target = Queued(target)
			}
			m.edges[node] = append(m.edges[node], target)
		}
	}
	return m
}

func (m model) choose(node, id, age int) Edge {
	return Edge(rand.NewPCG(uint64(id), uint64(node<<16|age)).Uint64() % uint64(len(m.edges[node])))
}

// walk takes one packet through the graph. The planner is free to choose where it cuts a cycle, so
// the twin is told the running order, and charges a hop for each edge against it.
func (m model) walk(id int, order []string, dropped drops) (path []string) {
	for name, hops := "0", 0; ; {
		node, _ := strconv.Atoi(name)
		target := m.edges[node][m.choose(node, id, len(path))]
		path = append(path, name)
		if target.action == drop {
			dropped[name+": no"]++
		}
		if target.action == drop || target.action == consume {
			return path
		}
		if target.action == queue || slices.Index(order, target.name) <= slices.Index(order, name) {
			if hops++; hops > MaxHops {
				dropped[name+": too many hops in the graph"]++
				return path
			}
		}
		name = target.name
	}
}

func TestRandomGraphsMatchOnePacketAtATime(t *testing.T) {
	const packets = 270
	pool, seeds := newPool(t, 4096), uint64(150)
	if testing.Short() {
		seeds = 30
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			m, size := randomModel(random), []int{1, 7, 64, 256}[random.IntN(4)]
			r := newRig(t, Options{Pool: pool, Workers: 1 + random.IntN(3), VectorSize: size})
			var paths [packets][]string
			specs := []Spec{r.input(To("0"))}
			for _, node := range random.Perm(len(m.edges)) {
				name := fmt.Sprint(node)
				specs = append(specs, r.each(name, func(b *Batch, row Row, id int) {
					b.Hand(row, m.choose(node, id, len(paths[id])), (id+node)%r.Workers())
					paths[id] = append(paths[id], name)
				}, m.edges[node]...))
			}
			r.publish(specs...)
			r.feed(upTo(packets)...)

			var order []string
			for _, n := range r.Stats() {
				order = append(order, n.Name)
				vectors := (packets + size - 1) / size
				if m.forward && (int(n.Calls) > vectors || !slices.IsSorted(r.seen[n.Name])) {
					t.Errorf("%s ran %d times for %d vectors, and saw %v", n.Name, n.Calls, vectors, r.seen[n.Name])
				}
			}
			dropped := drops{}
			for id, got := range paths {
				if want := m.walk(id, order, dropped); !slices.Equal(got, want) {
					t.Fatalf("packet %d went by %v, want %v", id, got, want)
				}
			}
			r.wantDrops(dropped)
		})
	}
}
