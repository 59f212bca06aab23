package differential

import (
	"fmt"
	"math/rand/v2"

	"weft/test/kit"
)

// conversation is all the packets between one client and one server, in the order that the router sees them.
type conversation struct {
	name string
	ends
	packets []packet
}

// author makes up a conversation.
type author struct {
	*rand.Rand
	conversation
	hosts [2]host
	// noise is the chance, in percent, of a stray packet before each genuine segment.
	noise int
}

// invent returns the conversation that a seed and a number stand for.
func invent(seed uint64, number int) conversation {
	a := &author{Rand: rand.New(rand.NewPCG(seed, uint64(number)))}
	a.name, a.ends = fmt.Sprintf("seed %d, conversation %d", seed, number), endsOf(kit.Families()[a.IntN(2)], number)
	if a.chance(15) {
		a.connectionless()
		return a.conversation
	}
	a.noise = pick(a, 0, 5, 15, 40)
	for range pick(a, 1, 1, 2, 3) { // on the same ports
		a.connection()
	}
	return a.conversation
}

func (a *author) chance(percent int) bool { return a.IntN(100) < percent }

func (a *author) anySide() side { return side(a.IntN(2)) }

func pick[T any](a *author, choices ...T) T { return choices[a.IntN(len(choices))] }

func (a *author) add(p packet) { a.packets = append(a.packets, p) }
