package iface

import "weft/dataplane"

// Arriving is passed by every frame that an interface receives, whether from a device or a tunnel.
func Arriving() dataplane.Chain {
	return dataplane.Chain{Name: "arriving", End: "ethernet-input", Settled: RankFinishFrames}
}

// Leaving is passed by the finished frames that are to leave by the interface.
func (i *Interface) Leaving() dataplane.Chain {
	chain := dataplane.Chain{Name: i.Name + "-leaving", End: i.Name + "-output"}
	if i.Virtual() {
		chain.End = i.Driver.Kind() + "-interface-output"
	}
	return chain
}

// The order of features in [Arriving].
const (
	RankPoliceDevice dataplane.Rank = 100 * (iota + 1)
	RankVLAN
	RankPoliceSubinterface
	RankFinishFrames
	RankPair
	RankWatchPorts
)

// The order of features in [Interface.Leaving].
const (
	RankPoliceOutput dataplane.Rank = 100 * (iota + 1)
	RankShape
)
