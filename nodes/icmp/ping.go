package icmp

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

// pingWait outlasts the three tries to find a neighbour, so that their failure is reported.
const pingWait = 3500 * time.Millisecond

type ping struct {
	*control.Call
	target, source netip.Addr
	vrf            vector.VRF
	out            vector.Interface
	count, size    int
	interval       time.Duration
}

type pingRow struct {
	Sequence     int     `json:"seq"`
	Result       string  `json:"result"` // "reply", "timeout", or an error
	From         string  `json:"from"`
	TTL          uint8   `json:"ttl"`
	Milliseconds float64 `json:"ms"`
}

func runPing(c *control.Call, a *command.Args) (command.Result, error) {
	p, err := parsePing(c, a)
	if err != nil {
		return command.Result{}, err
	}
	return command.Result{
		Text: func(w io.Writer) error {
			rows, err := p.run(func(row pingRow) { row.print(w) })
			fmt.Fprintf(w, "%d sent, %d answered\n", len(rows), replies(rows))
			return err
		},
		JSON: func(w io.Writer) error {
			rows, err := p.run(func(pingRow) {})
			return cmp.Or(command.Table(slices.Values(rows)).JSON(w), err)
		},
	}, nil
}

func (row pingRow) print(w io.Writer) {
	switch {
	case row.Result == "reply":
		fmt.Fprintf(w, "%d: reply from %s, ttl %d, %.3f ms\n", row.Sequence, row.From, row.TTL, row.Milliseconds)
	case row.From != "":
		fmt.Fprintf(w, "%d: %s, says %s\n", row.Sequence, row.Result, row.From)
	default:
		fmt.Fprintf(w, "%d: %s\n", row.Sequence, row.Result)
	}
}

func parsePing(c *control.Call, a *command.Args) (*ping, error) {
	var faults []error
	number := func(name string, otherwise, low, high int) int {
		if a.Get(name) == nil {
			return otherwise
		}
		n, err := a.Get(name).Within(low, high)
		faults = append(faults, err)
		return n
	}
	p := &ping{Call: c, target: a.Get("address").Addr(), count: number("count", 5, 1, 65535), size: number("bytes", 56, 0, 65000),
		interval: time.Duration(number("milliseconds", 200, 1, 3600_000)) * time.Millisecond}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	if !c.System.Engine.Threaded() {
		return nil, errors.New("ping needs a running daemon")
	}
	router := ip.Running(c.Running)
	var err error
	if p.vrf, err = ip.ParseTable(c.Config, a.Get("table")); err != nil {
		return nil, err
	}
	if a.Has("source") {
		i, err := iface.Find(c.Config, a.Text("interface"))
		if err != nil {
			return nil, err
		}
		if a.Has("table") && p.vrf != router.VRF(i.ID) {
			return nil, fmt.Errorf("%s is in table %d", i.Name, router.VRF(i.ID))
		}
		p.vrf, p.out = router.VRF(i.ID), i.ID
	}
	hop := router.Route(p.vrf, p.target)
	p.out = cmp.Or(p.out, hop.Interface)
	switch p.source = router.SourceIn(p.vrf, p.out, p.target); {
	case !ip.Unicast(p.target):
		return nil, fmt.Errorf("%v is not the address of one host", p.target)
	case hop.Kind == ip.LinkLocal && !a.Has("source"):
		return nil, errors.New("a link-local address needs `source <interface>`")
	case hop.Kind == ip.Unreachable:
		return nil, fmt.Errorf("there is no route to %v", p.target)
	case !p.source.IsValid():
		return nil, fmt.Errorf("the router has no address from which to reach %v", p.target)
	}
	return p, nil
}

func replies(rows []pingRow) (n int) {
	for _, row := range rows {
		if row.Result == "reply" {
			n++
		}
	}
	return n
}

// run sends one request at a time, and fails if none is answered.
func (p *ping) run(report func(pingRow)) (rows []pingRow, err error) {
	waiting := &control.Shared[pinger](p.Running).waiting
	id, free := uint16(rand.N(1024-len(waiting))), false // below those that a NAT gives out
	for range waiting {
		if id++; waiting[int(id)%len(waiting)].CompareAndSwap(nil, &probe{}) {
			free = true
			break
		}
	}
	if !free {
		return nil, fmt.Errorf("%d pings are running already", len(waiting))
	}
	slot := &waiting[int(id)%len(waiting)]
	defer slot.Store(nil)
	for sequence := 1; sequence <= p.count && p.Context.Err() == nil; sequence++ {
		w, began := &probe{id: id, sequence: uint16(sequence), target: p.target}, time.Now()
		slot.Store(w)
		rows = append(rows, p.exchange(w))
		if report(rows[len(rows)-1]); sequence < p.count {
			p.sleep(p.interval - time.Since(began))
		}
	}
	if replies(rows) == 0 {
		return rows, fmt.Errorf("%v did not answer", p.target)
	}
	return rows, nil
}

func (p *ping) exchange(w *probe) pingRow {
	var sent int64
	p.System.Engine.Visit(0, func(worker *dataplane.Worker) {
		sent = worker.Now()
		worker.Inject(pingNode, func(b *dataplane.Batch) { w.send(b, p.vrf, p.source, p.out, p.size) })
	})
	for began := time.Now(); !w.done.Load(); p.sleep(time.Millisecond) {
		if time.Since(began) > pingWait || p.Context.Err() != nil {
			return pingRow{Sequence: int(w.sequence), Result: "timeout"}
		}
	}
	return pingRow{int(w.sequence), w.answer.name(ip.VersionOf(w.target)), w.from.String(), w.ttl, float64(max(w.at-sent, 0)) / 1e6}
}

func (p *ping) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-p.Context.Done():
	}
}

func (m message) name(v ip.Version) string {
	if _, reply := echoTypes(v); m.kind == reply {
		return "reply"
	}
	for why := range ip.Refusals {
		if messages[why][v] == m {
			return why.String()
		}
	}
	return fmt.Sprintf("error of type %d, code %d", m.kind, m.code)
}
