package mixed

import (
	"fmt"
	"strings"
	"testing"

	"weft/test/kit"
)

func TestATrunkTakesItsSubInterfacesRoutesAndNoOthers(t *testing.T) {
	r := kit.New(t, kit.Routing+"create sub-interfaces wan 1", kit.Options{})
	r.Run("ip route add 172.16.0.0/12 via wan.1")
	before := r.Run("show config")
	var config strings.Builder
	config.WriteString("create interface af_xdp host-if eth3 name trunk\ncreate sub-interfaces trunk 1-1000\n")
	for i := 1; i <= 1000; i++ {
		fmt.Fprintf(&config, "ip route add 10.%d.%d.0/24 via trunk.%d\n", 1+i>>8, i&255, i)
	}
	r.Run(config.String() + "ip route add 172.16.0.0/12 via trunk.7\nset interface ip address trunk.9 192.0.2.1/24")
	if r.Run("delete interface trunk"); r.Run("show config") != before {
		t.Errorf("what is left is\n%s", r.Run("show config"))
	}
}
