package nat

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/nodes/nat/journal"
	"weft/vector"
)

// visit runs use on a worker that has a NAT. Only there is the pool's memory sure to stay.
func visit(c *control.Call, worker int, use func(*translator)) {
	c.System.Engine.Visit(worker, func(w *dataplane.Worker) {
		if t, ok := dataplane.Kept[*translator](w, translatorName); ok {
			use(t)
		}
	})
}

func showAddresses(c *control.Call, _ *command.Args) (command.Result, error) {
	type row struct {
		Address     netip.Addr `json:"address" metric:"label"`
		Interface   string     `json:"interface"`
		Subscribers int32      `json:"subscribers" metric:"gauge" help:"Inside hosts that use the address."`
		TCP         int        `json:"tcp_ports" metric:"gauge" help:"TCP ports in use."`
		UDP         int        `json:"udp_ports" metric:"gauge" help:"UDP ports in use."`
		ICMP        int        `json:"icmp_ids" metric:"gauge" help:"ICMP identifiers in use."`
		Blocks      int        `json:"blocks" metric:"gauge" help:"Port blocks in use."`
		FreeBlocks  int        `json:"free_blocks" metric:"gauge" help:"Port blocks that are free."`
	}
	var rows []row
	for i, more := 0, true; more; i++ {
		var found row
		var uplink vector.Interface
		more = false
		visit(c, 0, func(t *translator) {
			if more = i < len(t.list); !more || !t.list[i].dynamic {
				return
			}
			a := t.list[i].ports
			found, uplink = row{
				Address: vector.Addr4(a.number), Subscribers: a.subscribers.Load(), Blocks: countClaimed(a.blocksTaken[:]),
				TCP: countClaimed(a.taken[tcpSpace][:]), UDP: countClaimed(a.taken[udpSpace][:]), ICMP: countClaimed(a.taken[icmpSpace][:]),
			}, t.list[i].uplink
			if a.blockSize > 0 {
				found.FreeBlocks = dynamicPorts/a.blockSize - found.Blocks
			}
		})
		if uplink != anyUplink {
			found.Interface = iface.Name(c.Config, uplink)
		}
		if found.Address.IsValid() {
			rows = append(rows, found)
		}
	}
	return command.Table(slices.Values(rows)), nil
}

type subscriberRow struct {
	Subscriber netip.Addr `json:"subscriber"`
	Table      vector.VRF `json:"table"`
	Address    netip.Addr `json:"address"`
	Flows      uint32     `json:"flows"`
	TCP        uint16     `json:"tcp_ports"`
	UDP        uint16     `json:"udp_ports"`
	ICMP       uint16     `json:"icmp_ids"`
	Blocks     []string   `json:"blocks"`
}

func showSubscribers(c *control.Call, a *command.Args) (command.Result, error) {
	const perVisit = 256
	wanted := netip.PrefixFrom(netip.IPv4Unspecified(), 0)
	if given := a.Get("prefix"); given != nil {
		wanted = given.Prefix
	}
	vrf, err := ip.ParseTable(c.Config, a.Get("table"))
	if err != nil {
		return command.Result{}, err
	}
	anyVRF := a.Get("table") == nil
	listed := func(host vector.Endpoint) bool {
		return host != 0 && wanted.Contains(host.AddrPort().Addr()) && (anyVRF || host.VRF() == vrf)
	}
	var rows []subscriberRow
	// The worker only copies, into room that is there already.
	found, blocks := make([]subscriber, 0, perVisit), make([][2]int, 0, perVisit+maxBlocks)
	outside := make([]uint32, 0, perVisit)
	for worker := range c.System.Engine.Workers() {
		for id, more := uint32(1), true; more; {
			found, blocks, outside, more = found[:0], blocks[:0], outside[:0], false
			visit(c, worker, func(t *translator) {
				for last := min(id+perVisit-1, t.all.Highest()); id <= last && len(blocks) < perVisit; id++ {
					if sub := t.subscriber(id); listed(sub.inside) {
						from := t.slots[sub.slot].address
						found, outside = append(found, *sub), append(outside, from.number)
						for n := sub.newest; n != 0; n = from.blocks[n-1].next {
							low, high := from.portsOf(n)
							blocks = append(blocks, [2]int{low, high - 1})
						}
					}
				}
				more = id <= t.all.Highest()
			})
			rest := blocks
			for i, sub := range found {
				row := subscriberRow{
					sub.inside.AddrPort().Addr(), sub.inside.VRF(), vector.Addr4(outside[i]),
					sub.flows, sub.ports[tcpSpace], sub.ports[udpSpace], sub.ports[icmpSpace], []string{},
				}
				for _, ends := range rest[:sub.blocks] {
					row.Blocks = append(row.Blocks, command.FormatPorts(uint16(ends[0]), uint16(ends[1])))
				}
				rows, rest = append(rows, row), rest[sub.blocks:]
			}
		}
	}
	slices.SortFunc(rows, func(a, b subscriberRow) int {
		return cmp.Or(cmp.Compare(a.Table, b.Table), a.Subscriber.Compare(b.Subscriber))
	})
	return command.Table(slices.Values(rows)), nil
}

type ownerRow struct {
	Subscriber netip.Addr `json:"subscriber"`
	Table      vector.VRF `json:"table"`
	By         string     `json:"by"`
	Ports      string     `json:"ports"`
	Start      string     `json:"start"`
	End        string     `json:"end"`
	Note       string     `json:"note"`
}

func showOwner(c *control.Call, a *command.Args) (command.Result, error) {
	port, err := a.Get("port").Within(0, 65535)
	if err := cmp.Or(hostAddress(a.Get("address").Addr()), err); err != nil {
		return command.Result{}, err
	}
	outside := vector.NewEndpoint(vector.Number4(a.Get("address").Addr()), uint16(port))
	var rows []ownerRow
	if at := a.Get("time"); at != nil {
		rows, err = pastOwner(c, outside, at.Time)
	} else {
		rows = presentOwners(c, outside)
	}
	if err == nil && len(rows) == 0 {
		err = fmt.Errorf("nobody is known to have %v then", outside.AddrPort())
		if a.Get("time") == nil {
			err = fmt.Errorf("nobody has %v now", outside.AddrPort())
		}
	}
	return command.Table(slices.Values(rows)), err
}

func presentOwners(c *control.Call, outside vector.Endpoint) (rows []ownerRow) {
	var static, dynamic [spaces]vector.Endpoint
	visit(c, 0, func(t *translator) {
		for s := range spaces {
			static[s] = t.staticInside(outside, s.proto())
			if e := t.find(outside.Address()); e != nil && e.dynamic {
				dynamic[s] = e.ports.mapping(s, outside.Port()).inside()
			}
		}
	})
	for s := range spaces {
		inside, by := static[s], "static "
		if inside == 0 {
			inside, by = dynamic[s], "dynamic "
		}
		if inside != 0 {
			rows = append(rows, ownerRow{
				Subscriber: inside.AddrPort().Addr(), Table: inside.VRF(), By: by + ip.ProtocolName(s.proto()) + " mapping",
				Ports: fmt.Sprint(outside.Port()), Note: fmt.Sprint("inside port ", inside.Port()),
			})
		}
	}
	var now int64
	c.System.Engine.Visit(0, func(w *dataplane.Worker) { now = w.Now() })
	if p := control.Shared[pool](c.Running); p != nil && p.journal != nil {
		block, _ := pastOwner(c, outside, time.Unix(0, now).Add(time.Second)) // the mappings above stand without it
		rows = append(rows, block...)
	}
	return rows
}

func pastOwner(c *control.Call, outside vector.Endpoint, at time.Time) ([]ownerRow, error) {
	if c.System.StateDir == "" {
		return nil, errors.New("the past is known only from the log of port blocks, and there is no --state-dir")
	}
	p := control.Shared[pool](c.Running)
	logging := p != nil && p.journal != nil
	if logging {
		_ = p.journal.Drain() // it has reported any failure, and what was written before still answers
	}
	entry, err := journal.Find(c.Context, c.System.StateDir, outside.AddrPort(), at)
	if entry == nil {
		return nil, err
	}
	row := ownerRow{Subscriber: entry.Subscriber, Table: entry.Table, By: "port block", Ports: command.FormatPorts(entry.First, entry.Last), Start: journal.Format(entry.Start)}
	if entry.End != nil {
		row.End = journal.Format(*entry.End)
	}
	if entry.Interrupted && entry.End != nil {
		row.Note = "weft was killed; the block ended then, by this time at the latest"
	} else if entry.Interrupted || entry.End == nil && !logging {
		row.Note = "its end is not in the log, and may be before the time asked for"
	}
	return []ownerRow{row}, nil
}
