package property

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"weft/test/kit"
)

// packet is one of a test's inputs.
type packet struct {
	kit.Frame
	second       int
	conversation *conversation
	// sender is the same for packets that must keep their order. It is nil if damage may have changed the flow.
	sender *host
	what   string
}

type generator struct {
	*rand.Rand
	config
	// guide gets each packet as it is made, and shows the hosts what to answer.
	guide  *kit.Router
	open   []*conversation
	made   []packet
	second int
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// perSecond keeps the router's ICMP errors within their burst.
const perSecond = 700

func generate(t *testing.T, c config, seed uint64, count int) []packet {
	t.Helper()
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), config: c, guide: kit.New(t, c.text, kit.Options{Workers: 1})}
	for began := 0; len(g.made) < count; {
		switch n := g.IntN(40); {
		case len(g.made)-began > perSecond:
			pause := pick(g, 1, 1, 1, 11, 31, 125) // some outlast a timeout
			g.guide.Wait(time.Duration(pause) * time.Second)
			g.second, began = g.second+pause, len(g.made)
		case len(g.open) < 24:
			g.open = append(g.open, g.newConversation())
		case n == 0:
			g.run()
		case n < 5:
			g.oddity(pick(g, g.open...), g.IntN(2))
		default:
			g.advance(pick(g, g.open...))
		}
	}
	return g.made
}

// advance sends some turns in a row, so that replies share a vector with their requests.
func (g *generator) advance(c *conversation) {
	if len(c.script) == 0 {
		if g.IntN(3) > 0 {
			g.carryOn(c, g.IntN(2))
			return
		}
		c.script = g.ending(c)
		g.open = slices.DeleteFunc(g.open, func(other *conversation) bool { return other == c })
	}
	for left := 1 + g.IntN(6); len(c.script) > 0 && (left > 0 || !slices.Contains(g.open, c)); left-- {
		turn := c.script[0]
		c.script = c.script[1:]
		g.send(c, turn.side, "turn "+turn.flags, c.frame(turn, 0))
	}
}

func (g *generator) carryOn(c *conversation, side int) {
	g.send(c, side, "data", c.frame(turn{side, pick(g, "A", "PA")}, pick(g, 0, 1, 18, 100)))
}

// run sends many like packets of flows that are under way, which is what the sieves take.
func (g *generator) run() {
	model, side, bothWays := pick(g, g.open...), g.IntN(2), g.IntN(4) == 0
	like := slices.DeleteFunc(slices.Clone(g.open), func(c *conversation) bool {
		return len(c.script) > 0 || c.hosts[1].heard == nil || c.proto != model.proto ||
			c.hosts[0].Six() != model.hosts[0].Six() || c.hosts[0].in != model.hosts[0].in
	})
	if len(like) == 0 {
		return
	}
	like = like[:1+g.IntN(len(like))]
	for range pick(g, 8, 9, 16, 23, 40, 100) {
		if bothWays {
			side = g.IntN(2)
		}
		if c := pick(g, like...); g.IntN(16) == 0 {
			g.oddity(c, side)
		} else {
			g.carryOn(c, side)
		}
	}
}

func (g *generator) send(c *conversation, side int, what string, frames ...[]byte) {
	h := &c.hosts[side]
	for _, frame := range frames {
		g.made = append(g.made, packet{kit.Frame{Interface: h.in, Bytes: frame}, g.second, c, h, "><"[side:side+1] + " " + what})
		for _, sent := range g.guide.Send(h.in, frame) {
			c.hear(sent.Bytes)
		}
	}
}

// sendUnheard is for a packet that may be of another flow.
func (g *generator) sendUnheard(c *conversation, side int, what string, frame []byte) {
	hosts := c.hosts
	g.send(c, side, what, frame)
	c.hosts, g.made[len(g.made)-1].sender = hosts, nil
}
