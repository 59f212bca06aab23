package iface

import (
	"fmt"

	"weft/dataplane"
	"weft/vector"
)

// Outputs has an edge to each interface's output node, keyed by the interface's number.
const Outputs dataplane.Point = "interface outputs"

// OutputEdges returns the edge to each interface, for a node that dispatches at [Outputs].
// Interfaces that do not exist get edge 0.
func OutputEdges(s *dataplane.Setup) *vector.PerInterface[dataplane.Edge] {
	edges := new(vector.PerInterface[dataplane.Edge])
	for id, edge := range s.Hooks() {
		edges[id] = edge
	}
	return edges
}

// AnyOutput is the node that sends a finished frame by the interface in its Out column.
const AnyOutput = "interface-output"

func anyOutputSpec() dataplane.Spec {
	return dataplane.Spec{
		Name:     AnyOutput,
		Help:     "Passes finished frames to the output node of their interface.",
		Edges:    []dataplane.Target{dataplane.Drop("interface was deleted")},
		Dispatch: Outputs,
		New:      ByOut,
	}
}

// ByOut is the New of a node that sends each row by the hook whose key is its Out.
func ByOut(s *dataplane.Setup) (dataplane.Node, error) {
	edges := OutputEdges(s)
	return dataplane.Node{Process: func(b *dataplane.Batch, rows []dataplane.Row) {
		for _, r := range rows {
			b.Next[r] = *edges.At(b.Out[r])
		}
	}}, nil
}

func outputSpec(link *Link) dataplane.Spec {
	const transmit, viaOtherWorker, down dataplane.Edge = 0, 1, 2
	tx := dataplane.To(link.Name + "-tx")
	return dataplane.Spec{
		Name:  link.Leaving().End,
		Help:  "Brings packets to a worker that has a queue on the interface's device.",
		Entry: true,
		Edges: []dataplane.Target{transmit: tx, viaOtherWorker: dataplane.Queued(tx), down: dataplane.Drop("interface is down")},
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			edge := viaOtherWorker
			if !link.Usable() {
				edge = down
			} else if link.Device.Port(s, link) != nil {
				return dataplane.Node{Process: func(*dataplane.Batch, []dataplane.Row) {}}, nil
			}
			worker := s.Worker % max(link.Info.Queues, 1)
			return dataplane.Node{Process: func(b *dataplane.Batch, rows []dataplane.Row) {
				for _, r := range rows {
					b.Hand(r, edge, worker)
				}
			}}, nil
		},
	}
}

func transmitSpec(link *Link) dataplane.Spec {
	return dataplane.Spec{
		Name: link.Name + "-tx",
		Help: "Gives packets to the interface's device.",
		Kind: dataplane.Output,
		Edges: []dataplane.Target{
			Full:  dataplane.Drop("device has no room"),
			Sent:  dataplane.Sent(),
			Unfit: dataplane.Drop("frame is cut short or too long for the device"),
		},
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			port := link.Device.Port(s, link)
			counters, err := link.Counters(s)
			return dataplane.Node{Process: func(b *dataplane.Batch, rows []dataplane.Row) {
				if port != nil {
					port.Transmit(b, rows)
					counters.Tx.addSent(b, rows)
				}
			}}, err
		},
	}
}

// Count is packets and their bytes on the wire.
type Count vector.Count

func (c *Count) addSent(b *dataplane.Batch, rows []dataplane.Row) {
	for len(rows) > 0 {
		sent, bytes := vector.Tally(&b.Vector, rows, &b.Next, Sent)
		c.Packets += uint64(sent)
		c.Bytes += bytes
		rows = rows[max(sent, 1):]
	}
}

// Counters is one worker's counts for one interface. It fills a cache line, which it shares with
// no other worker's.
type Counters struct {
	dataplane.Collected
	Rx, Tx Count
	_      [32]byte
}

// Counters returns the interface's counters on the worker being set up.
func (i *Interface) Counters(s *dataplane.Setup) (*Counters, error) {
	return dataplane.Keep(s, i.countersName(), func() (*Counters, error) { return &Counters{}, nil })
}

func (i *Interface) countersName() string { return fmt.Sprint("interface counters ", i.serial) }
