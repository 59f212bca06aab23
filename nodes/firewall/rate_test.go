package firewall_test

import (
	"fmt"
	"testing"
	"time"

	"weft/test/kit"
)

func TestSourceRateIsForAllWorkersTogether(t *testing.T) {
	bothVersions(t, "firewall add permit from lan source-rate 10", kit.Options{Workers: 4}, func(g *gateway) {
		port := 0
		burst := func(src string) (frames []kit.Frame) {
			for i := range 50 { // to many hosts, so that every worker has some
				port++
				frames = append(frames, on("lan", between(src, port, fmt.Sprint(g.Far[:len(g.Far)-1], 10+i), 53).UDP(nil)))
			}
			return frames
		}
		g.want("wan", "lan", g.out.UDP(nil))
		g.wantAll(fates{"wan": 9, overRate: 41}, burst(g.Host)...)
		g.want("wan", "lan", g.out.UDP(nil)) // its flows go on
		g.do("firewall add permit from dmz")
		g.Wait(350 * time.Millisecond)
		g.wantAll(fates{"wan": 3, overRate: 47}, burst(g.Host)...)
		if g.Six { // one host can use a whole /64
			g.wantAll(fates{overRate: 50}, burst(g.Host+"0")...)
		}
		g.wantAll(fates{"wan": 10, overRate: 40}, burst(map[bool]string{false: "10.0.0.6", true: "2001:db8:1:1::5"}[g.Six])...)
		g.wantFlows("", 23)
	})
}
