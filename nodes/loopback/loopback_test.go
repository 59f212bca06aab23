package loopback_test

import (
	"strings"
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

func TestAddressAnswersFromAnyInterface(t *testing.T) {
	r := kit.New(t, kit.Routing+`create loopback interface
		set interface state loop0 up
		set interface ip address loop0 192.0.2.1/24
		set interface ip address loop0 2001:db8:7::1/128`, kit.Options{})
	for host, address := range map[string]string{"10.0.0.5": "192.0.2.1", "2001:db8:1::5": "2001:db8:7::1"} {
		if reply := kit.Only(t, r.Send("lan", packets.Between(host, address).Echo(1)), "lan"); !strings.Contains(reply.Src.String(), address) {
			t.Errorf("%v answered for %s", reply.Src, address)
		}
	}
	r.WantDropped("lan", packets.Between("10.0.0.5", "192.0.2.7").UDP(nil), "loopback leads nowhere")
}

func TestNames(t *testing.T) {
	r := kit.New(t, `create loopback interface instance 1
		create loopback interface
		create loopback interface mac 02:00:00:00:00:07
		create loopback interface name core`, kit.Options{})
	const want = "create loopback interface name loop1\ncreate loopback interface name loop0\ncreate loopback interface name loop2\n" +
		"set interface mac address loop2 02:00:00:00:00:07\ncreate loopback interface name core\n"
	if got := kit.New(t, r.Run("show config"), kit.Options{}).Run("show config"); got != want {
		t.Errorf("got\n%s", got)
	}
	for _, line := range []string{"create loopback interface instance 1", "create loopback interface mac ff:ff:ff:ff:ff:ff"} {
		if _, err := r.Try(line); err == nil {
			t.Errorf("%s was taken", line)
		}
	}
}
