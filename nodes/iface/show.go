package iface

import (
	"slices"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
)

type interfaceRow struct {
	Name      string `json:"name" metric:"label,interface"`
	Type      string `json:"type"`
	State     string `json:"state"`
	MAC       string `json:"mac"`
	MTU       int    `json:"mtu"`
	Queues    int    `json:"queues"     table:"-"`
	RxPackets uint64 `json:"rx_packets" metric:"counter" help:"Frames received."`
	RxBytes   uint64 `json:"rx_bytes" metric:"counter" help:"Bytes of the frames received."`
	RxMissed  uint64 `json:"rx_missed" metric:"counter" help:"Frames that the kernel dropped before weft saw them, as for a full ring."`
	TxPackets uint64 `json:"tx_packets" metric:"counter" help:"Frames sent."`
	TxBytes   uint64 `json:"tx_bytes" metric:"counter" help:"Bytes of the frames sent."`
	Mode      string `json:"mode"`
	Up        bool   `json:"-" table:"-" metric:"gauge,up" help:"1 if the interface is set up and has a carrier."`
}

func show(c *control.Call, a *command.Args) (command.Result, error) {
	links := Running(c.Running).All
	if name := a.Text("interface"); name != "" {
		i, err := Find(c.Config, name)
		if err != nil {
			return command.Result{}, err
		}
		links = []*Link{*Running(c.Running).ByID.At(i.ID)}
	}
	rows := make([]interfaceRow, len(links))
	for i, l := range links {
		rows[i] = interfaceRow{Name: l.Name, Type: l.Driver.Kind(), State: l.state(), MAC: l.MAC.String(),
			MTU: l.MTU, Queues: l.Info.Queues, Mode: l.Info.Mode, Up: l.Up && l.Info.Carrier}
		if l.Info.Problem != "" {
			rows[i].Mode = l.Info.Problem
		}
		if device, ok := l.Device.(Lossy); ok {
			rows[i].RxMissed = device.Missed()
		}
	}
	eachCounters(c, links, func(i int, counters *Counters) {
		rows[i].RxPackets += counters.Rx.Packets
		rows[i].RxBytes += counters.Rx.Bytes
		rows[i].TxPackets += counters.Tx.Packets
		rows[i].TxBytes += counters.Tx.Bytes
	})
	return command.Table(slices.Values(rows)), nil
}

func (l *Link) state() string {
	switch {
	case !l.Up:
		return "down"
	case !l.Info.Carrier:
		return "no-carrier"
	case l.Monitor:
		return "monitor"
	}
	return "up"
}

func clearCounters(c *control.Call, _ *command.Args) (command.Result, error) {
	eachCounters(c, Running(c.Running).All, func(_ int, counters *Counters) { *counters = Counters{} })
	for _, link := range Running(c.Running).All {
		if device, ok := link.Device.(Lossy); ok {
			device.ClearMissed()
		}
	}
	return command.Done(), nil
}

func eachCounters(c *control.Call, links []*Link, use func(index int, counters *Counters)) {
	names := make([]string, len(links))
	for i, link := range links {
		names[i] = link.countersName()
	}
	c.System.Engine.VisitAll(func(w *dataplane.Worker) {
		for i, name := range names {
			if counters, ok := dataplane.Kept[*Counters](w, name); ok {
				use(i, counters)
			}
		}
	})
}
