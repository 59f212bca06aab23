package nat_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

func TestNoInsideHostGetsATunnelsPort(t *testing.T) {
	r := kit.New(t, kit.Routing+"set interface nat44 in lan out wan\nnat44 add interface address wan", kit.Options{})
	portOf := func(inside int) uint16 {
		sent := r.Send("lan", packets.Between(fmt.Sprint("10.0.0.5:", inside), "203.0.113.9:53").UDP(nil))
		return binary.BigEndian.Uint16(kit.Only(t, sent, "wan").Payload)
	}
	taken := portOf(4000)
	r.Run(fmt.Sprint("create vxlan tunnel src 198.18.0.1 dst 203.0.113.9 vni 1 dst_port ", taken))
	r.Engine.Settle(r.Now().UnixNano())
	if again := portOf(4000); again == taken {
		t.Errorf("port %d stays with the inside host", taken)
	}
	_, err := r.Try(fmt.Sprint("nat44 add static mapping udp local 10.0.0.5 53 external wan ", taken))
	if err == nil || !strings.Contains(err.Error(), "tunnel vxlan0 needs") {
		t.Errorf("a static mapping of the port gives %v", err)
	}
}
