package bridge_test

import (
	"bytes"
	"fmt"
	"testing"

	"weft/dataplane"
	"weft/test/kit"
	"weft/test/packets"
)

func tunnelTo(name, src, dst string) string {
	return fmt.Sprintf("create vxlan tunnel src %s dst %s vni 7 name %s\nset interface state %[3]s up\n", src, dst, name)
}

func TestSplitHorizonInAVXLANMesh(t *testing.T) {
	r := kit.New(t, kit.Routing+"create interface af_xdp host-if eth3 name p0\nset interface state p0 up\nset interface l2 bridge p0 1\n"+
		tunnelTo("east", "198.18.0.1", "203.0.113.1")+tunnelTo("west", "198.18.0.1", "203.0.113.2")+
		"set interface l2 bridge east 1 shg 1\nset interface l2 bridge west 1 shg 1", kit.Options{})
	header := []byte{8, 0, 0, 0, 0, 0, 7, 0}
	from := func(peer string, inner []byte) []byte {
		return packets.Between(peer+":50000", "198.18.0.1:4789").UDP(append(header, inner...))
	}
	hello := frame(mac(1), everyone, make([]byte, 46)...)
	if sent := kit.Decoded(t, r.Send("p0", hello), "wan"); len(sent) != 2 || sent[0].Dst == sent[1].Dst || !bytes.HasSuffix(sent[1].Payload, hello) {
		t.Errorf("sent %v", sent)
	}
	hello = frame(mac(2), everyone, make([]byte, 46)...)
	if sent := r.Send("wan", from("203.0.113.2", hello)); len(sent) != 1 || !kit.SameFrame(sent[0], kit.Frame{Interface: "p0", Bytes: hello}) {
		t.Errorf("sent %v", sent)
	}
	if to := kit.Only(t, r.Send("p0", frame(mac(1), mac(2), make([]byte, 1400)...)), "wan").Dst; to.String() != "203.0.113.2" {
		t.Errorf("it went to %v", to)
	}
	r.WantDropped("wan", from("203.0.113.1", frame(mac(3), mac(2), make([]byte, 46)...)), "split horizon")
}

// Each tunnel's packets are routed back into the bridge, and flooded into all three again.
func TestALoopInsideTheRouterEnds(t *testing.T) {
	config := ports(1) + "create loopback interface\nset interface l2 bridge loop0 1 bvi\nset interface state loop0 up\nset interface ip address loop0 10.0.0.1/24\n"
	for i := range 3 {
		config += tunnelTo(fmt.Sprint("t", i), "10.0.0.1", fmt.Sprint("10.0.0.", 2+i)) + fmt.Sprintf("set interface l2 bridge t%d 1\n", i)
	}
	r := kit.New(t, config, kit.Options{})
	r.Send("p0", frame(mac(1), everyone))
	if drops, totals := r.Drops(), r.Engine.Totals(); drops["too many hops in the graph"] == 0 || totals.Generated > dataplane.MaxHops*dataplane.SpillSize {
		t.Errorf("%+v, with drops %v", totals, drops)
	}
}
