package e2e

import (
	"fmt"
	"slices"
	"testing"

	"weft/test/lab"
)

func TestPingInATableAndOfOwnAddresses(t *testing.T) {
	t.Parallel()
	d := newNetwork(t, 1).route("ip table add 7\nset interface ip table lan 7\n")
	d.ctl("ping " + lab.Client4 + " table 7 repeat 2").succeeds()
	d.ctl("ping " + lab.Client4 + " source lan repeat 2").succeeds()
	d.ctl("ping " + lab.Server4 + " table 7").fails("no route")
	d.ctl("ping " + lab.Client4 + " source lan table 0").fails("lan is in table 7")
	for _, own := range show[struct{ Interface, Address string }](d, "show interface address") {
		d.ctl("ping " + own.Address[:len(own.Address)-len("/64")] + " source " + own.Interface + " repeat 1").succeeds()
	}
}

func TestAPathFollowsItsGatewaysAnswers(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	d := n.route("ip route add 203.0.113.0/24 via " + lab.Server4 + "\nip route add 203.0.113.0/24 via 198.18.0.99\n")
	await := func(states ...string) {
		eventually(t, func() error {
			rows := show[struct{ State string }](d, "show ip fib 203.0.113.0/24")
			if !slices.Equal([]string{rows[0].State, rows[1].State}, states) {
				return fmt.Errorf("the paths are %v, want %v", rows, states)
			}
			return nil
		})
	}
	await("up", "silent")
	must(t, n.Server.AddAddress("eth0", "198.18.0.99/24"))
	await("up", "up")
}
