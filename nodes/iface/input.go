package iface

import "weft/dataplane"

// inputSpec declares the node that polls every device of one kind.
func inputSpec(kind string, links []*Link) dataplane.Spec {
	return dataplane.Spec{
		Name:       kind + "-input",
		Help:       "Receives from this worker's queues of every " + kind + " device.",
		Kind:       dataplane.Input,
		Incidental: true, // a replay has another
		Patient:    links[0].Info.Simulated,
		Edges:      []dataplane.Target{dataplane.Along(Arriving(), 0)},
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			n, node := &input{}, dataplane.Node{}
			for _, link := range links {
				if port := link.Device.Port(s, link); port != nil {
					n.ports, node.WakeOn = append(n.ports, port), append(node.WakeOn, port.WakeOn()...)
				}
			}
			node.Poll = n.poll
			return node, nil
		},
	}
}

type input struct {
	ports []Port
	first int
}

// poll starts from another port each round, so that a busy one cannot starve the rest.
func (n *input) poll(b *dataplane.Batch) {
	if n.first++; n.first >= len(n.ports) {
		n.first = 0
	}
	for _, port := range n.ports[n.first:] {
		port.Receive(b)
	}
	for _, port := range n.ports[:n.first] {
		port.Receive(b)
	}
}
