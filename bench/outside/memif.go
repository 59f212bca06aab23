package outside

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"weft/bench/outside/generator"
)

// The names that both dataplanes give their memif interfaces.
const memifLan, memifWan = "memif1/0", "memif1/1"

// baseRoutes is how many routes carry the traffic.
const baseRoutes = 1000

// routes adds some of the generator's series.
func routes(first, count int) string {
	var lines strings.Builder
	for n := first; n < first+count; n++ {
		fmt.Fprintln(&lines, "ip route add", generator.Route(n), "via", generator.Gateway, memifWan)
	}
	return lines.String()
}

// startOnMemif starts a subject as the master of two links, with more configuration than a router's.
func (b *bench) startOnMemif(ctx context.Context, name string, p placement, traffic generator.Traffic, more string) (*subject, error) {
	traffic.Routes, traffic.Unrouted = baseRoutes, name == mirrorName
	return newSubject(ctx, name, p, func(s *subject) (err error) {
		if name == mirrorName {
			err = b.startMirror(ctx, s)
		} else {
			err = b.startDataplane(ctx, s, memifLinks(s)+routing(memifLan, memifWan)+routes(0, baseRoutes)+more)
		}
		if err != nil {
			return err
		}
		setup := generator.Setup{Socket: s.socket(), RingSize: b.ringSize, BufferSize: b.bufferFor(traffic.Lengths), Traffic: traffic}
		return b.startGenerator(ctx, s, nil, setup)
	})
}

func memifLinks(s *subject) string {
	polling := map[string]string{weftName: "rx-mode polling"} // as VPP does unasked
	return fmt.Sprintf(`create memif socket id 1 filename %s
create interface memif socket-id 1 id 0 master %s
create interface memif socket-id 1 id 1 master %[2]s
`, s.socket(), polling[s.name])
}

// bufferFor returns the size of a slot in the rings.
func (b *bench) bufferFor(lengths []uint32) int {
	return max(b.bufferSize, int(slices.Max(lengths)+63)&^63)
}

func (b *bench) memifRings() string {
	return fmt.Sprintf("memif, polled, with rings of %d slots out and %d back", b.ringSize, 2*b.ringSize)
}

func (b *bench) startMirror(ctx context.Context, s *subject) error {
	c, err := b.startChild(ctx, nil, s.Worker, mirrorRole, s.socket())
	if err != nil {
		return err
	}
	s.onClose(c.stop)
	s.pid = c.Process.Pid
	var listening struct{}
	return c.explain(c.replies.Decode(&listening))
}
