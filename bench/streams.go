package bench

import (
	"math/rand/v2"
	"net/netip"

	"weft/vector"
)

// The window outlasts the run. Closing one is no worker's job in a daemon, but would be timed here.
const talkers = "stream add talkers from packets by src window tumbling 1000h count sum bytes\n"

// sources routes packets from so many hosts.
func sources(count int) func(*rand.Rand) workload {
	return func(rng *rand.Rand) workload {
		w := workload{routes: fewRoutes, weftOnly: true}
		for _, host := range rng.Perm(count) {
			w.frames = append(w.frames, newFrame(udp, netip.AddrPortFrom(vector.Addr4(10<<24|1<<20+uint32(host)), 1000), netip.AddrPortFrom(farHost(rng), 2000)))
		}
		return w
	}
}
