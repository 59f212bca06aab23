package firewall

import (
	"log/slog"
	"net/netip"
	"time"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

// Each worker logs at most this many packets a second for one rule, and so many for all together.
const linesPerRule, linesInAll = 10, 1000

// entry is a packet that a rule has decided.
type entry struct {
	rule     *rule
	config   *control.Config
	at       int64
	src, dst netip.AddrPort
	in, out  vector.Interface
	proto    uint8
	length   uint32
	unlogged uint64
}

func (n *node) log(b *dataplane.Batch, r dataplane.Row, rule *rule, hit *hit) {
	if !hit.logging.Allow(b.Time[r], linesPerRule, linesPerRule) || !n.logging.Allow(b.Time[r], linesInAll, linesInAll) {
		hit.unlogged++
		return
	}
	src, dst := b.Addresses(r)
	ports := n.sweep.points[r][wordPorts]
	if uint32(ports) >= noPort {
		ports = 0
	}
	if n.lines.Push(n.worker, entry{
		rule, n.config, b.Time[r], netip.AddrPortFrom(src, uint16(ports>>32)), netip.AddrPortFrom(dst, uint16(ports)),
		b.In[r], b.Out[r], b.Proto[r], b.IPLength(r), hit.unlogged,
	}) {
		hit.unlogged = 0
	} else {
		hit.unlogged++
	}
}

type logSink struct{ *slog.Logger }

func (s logSink) Take(e *entry) {
	s.Info("firewall", "rule", e.rule.name, "action", e.rule.action.String(), "at", time.Unix(0, e.at).UTC(),
		"from", iface.Name(e.config, e.in), "to", iface.Name(e.config, e.out), "proto", ip.ProtocolName(e.proto),
		"src", e.src.Addr(), "sport", e.src.Port(), "dst", e.dst.Addr(), "dport", e.dst.Port(),
		"bytes", e.length, "unlogged", e.unlogged)
}

func (logSink) Flush() error { return nil }
