package quota_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"weft/examples/quota"
	"weft/test/kit"
	"weft/test/packets"
)

func TestEachFlowHasItsOwnQuota(t *testing.T) {
	for _, ends := range [][2]string{{"10.0.0.5", "203.0.113.9"}, {"[2001:db8:1::5]", "[2001:db8:9::9]"}} {
		r := kit.WithNode(t, quota.Feature(), "quota 1400 port 53", "firewall add permit from lan")
		payload := make([]byte, 400)
		spend := func(sport string) {
			t.Helper()
			p := packets.Between(ends[0]+sport, ends[1]+":53")
			kit.Only(t, r.Send("lan", p.UDP(payload)), "wan")
			kit.Only(t, r.Send("wan", p.Reversed().UDP(payload)), "lan")
			r.Run("firewall add deny proto tcp") // a new plan keeps the values
			kit.Only(t, r.Send("lan", p.UDP(payload)), "wan")
			r.WantDropped("wan", p.Reversed().UDP(payload), "over its quota")
		}
		spend(":1000")
		spend(":1001")
		r.Run("clear flows")
		spend(":1002") // in an entry that has been used
		r.Run("clear flows")
		r.Wait(time.Second)
		spend(":1002") // and under the same key
		for range 5 {
			kit.Only(t, r.Send("lan", packets.Between(ends[0]+":1000", ends[1]+":443").UDP(payload)), "wan")
		}
	}
}

func TestItNeedsFlows(t *testing.T) {
	r := kit.WithNode(t, quota.Feature(), "count")
	if _, err := r.Try("graph add q quota 1 port 53"); !strings.Contains(fmt.Sprint(err), "stateful firewall rule") {
		t.Error(err)
	}
}
