package forward

import (
	"time"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/nodes/neighbor"
	"weft/vector"
)

const (
	watchNode = "gateway-watch"
	// A gateway is looked at every second, and is silent once it has had the time for three requests.
	watchEvery, maxMisses = int64(time.Second), 3
	watchesPerTick        = 64

	ask dataplane.Edge = 1
)

func watchSpec(b *control.Build) dataplane.Spec {
	router, neighbors, news := ip.Running(b.Running), neighbor.Running(b.Running), &news{engine: b.Engine, refresh: b.Refresh}
	return dataplane.Spec{
		Name: watchNode, Incidental: true,
		Help:  "Keeps the gateways of routes with several paths resolved, and takes out the paths of those that do not answer.",
		Edges: []dataplane.Target{dataplane.Consume(), ask: neighbor.Resolver()},
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			node := dataplane.Node{Process: func(*dataplane.Batch, []dataplane.Row) {}}
			if s.Worker != 0 {
				return node, nil
			}
			state, err := dataplane.Keep(s, watchNode, func() (*watchState, error) {
				feed, err := dataplane.NewFeed[bool](news.engine, watchesPerTick, news)
				return &watchState{feed: feed}, err
			})
			node.Tick = (&watcher{state, router, neighbors}).tick
			return node, err
		},
	}
}

// news has the routes built again when a gateway falls silent or returns. Whoever steps workers by
// hand also decides when to build.
type news struct {
	engine  *dataplane.Engine
	refresh func()
}

func (n *news) Take(*bool) {
	go func() { // the engine may be waiting for this feed to close
		if n.engine.Threaded() {
			n.refresh()
		}
	}()
}

func (*news) Flush() error { return nil }

type watchState struct {
	feed    *dataplane.Feed[bool]
	beganAt int64
	left    int // in this round
}

func (s *watchState) Release() { _ = s.feed.Close() } // its sink does not fail

type watcher struct {
	*watchState
	router    *ip.Router
	neighbors *neighbor.Directory
}

func (n *watcher) tick(b *dataplane.Batch) {
	watches := n.router.Watches
	if n.left = min(n.left, len(watches)); n.left == 0 && b.Now-n.beganAt >= watchEvery {
		n.beganAt, n.left = b.Now, len(watches)
	}
	for range min(n.left, watchesPerTick) {
		n.left--
		n.look(b, watches[n.left])
	}
	if n.left > 0 {
		b.StayAwake()
	}
}

func (n *watcher) look(b *dataplane.Batch, w *ip.Watch) {
	if !n.router.Usable(w.Interface) { // a tunnel that routing has since found to be down
		return
	}
	if _, known := n.neighbors.Lookup(*n.router.Links.ByID.At(w.Interface), w.Gateway); known {
		w.Misses = 0
	} else if n.probe(b, w.Hop) {
		w.Misses = min(w.Misses, maxMisses) + 1
	}
	if silent := w.Misses > maxMisses; w.Silent.Swap(silent) != silent {
		n.feed.Push(0, silent) // if it is full, a build is on its way
	}
}

// probe has a gateway resolved, by sending it a packet that it will ignore: an echo reply.
func (n *watcher) probe(b *dataplane.Batch, hop ip.Hop) bool {
	v := ip.VersionOf(hop.Gateway)
	header := ip.Header{Src: n.router.Source(hop.Interface, hop.Gateway), Dst: hop.Gateway, Proto: vector.ICMPProto(vector.Flags(v)), TTL: 1}
	if !header.Src.IsValid() {
		return false
	}
	p, payload := header.Emit(b, ask, vector.ICMPLen)
	if p == nil {
		return false
	}
	(*vector.ICMP)(payload).SetType([...]uint8{ip.V4: vector.ICMPEchoReply, ip.V6: vector.ICMP6EchoReply}[v])
	ip.Seal(b, p, vector.ICMPChecksum)
	copy(b.Bytes(p.Start, p.L3)[len(vector.MAC{}):], (*n.router.Links.ByID.At(hop.Interface)).MAC[:])
	p.Out, p.Hop = hop.Interface, ip.OnLink(hop.Interface)
	p.Flags |= vector.NoTransport // so that its failure is reported to nobody
	return true
}
