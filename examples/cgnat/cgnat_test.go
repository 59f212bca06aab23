package cgnat_test

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"testing"
	"time"

	"weft/test/kit"
	"weft/test/packets"
)

const subscriber, server = "100.64.7.9:4000", "198.18.0.9:443"

func load(t *testing.T) *kit.Router {
	t.Helper()
	config, err := os.ReadFile("cgnat.conf")
	if err != nil {
		t.Fatal(err)
	}
	return kit.New(t, string(config), kit.Options{Workers: 2, StateDir: t.TempDir()})
}

func source(p packets.Packet) netip.AddrPort {
	return netip.AddrPortFrom(p.Src, binary.BigEndian.Uint16(p.Payload))
}

func TestEachSubscriberIsReachedAndLogged(t *testing.T) {
	r, outside := load(t), map[string]string{}
	for in, table := range map[string]int{"access": 0, "partner": 10} {
		mapped := source(kit.Only(t, r.Send(in, packets.Between(subscriber, server).UDP(nil)), "core"))
		outside[in] = mapped.String()
		kit.Only(t, r.Send("core", packets.Between(server, outside[in]).UDP(nil)), in)
		kit.Only(t, r.Send("core", packets.Between("198.18.0.77:5", outside[in]).UDP(nil)), in)
		owner := kit.Rows[struct {
			Subscriber string
			Table      int
		}](r, fmt.Sprint("show nat44 owner ", mapped.Addr(), " ", mapped.Port(), " at ", r.Now().UTC().Format(time.RFC3339)))[0]
		if owner.Subscriber != "100.64.7.9" || owner.Table != table {
			t.Errorf("the log gives %v to %+v", mapped, owner)
		}
	}
	hairpinned := kit.Only(t, r.Send("partner", packets.Between(subscriber, outside["access"]).UDP(nil)), "access")
	if got := source(hairpinned).String(); got != outside["partner"] {
		t.Errorf("a hairpin comes from %s, want %s", got, outside["partner"])
	}
	kit.Only(t, r.Send("core", packets.Between(server, "203.0.113.9:22").TCP(packets.Segment{Flags: "S"})), "partner")
}

func TestWhatIsRefused(t *testing.T) {
	r := load(t)
	r.WantDropped("access", packets.Between("192.168.0.9:1", server).UDP(nil), "denied")
	r.WantDropped("core", packets.Between(server, subscriber).UDP(nil), "addressed straight to the inside")
	r.WantDropped("partner", packets.Between(subscriber, "10.255.0.1:22").TCP(packets.Segment{Flags: "S"}), "denied")
	kit.Only(t, r.Send("access", packets.Between(subscriber, "198.18.0.9:25").TCP(packets.Segment{Flags: "S"})), "access")
	r.WantDrops(map[string]uint64{"rejected by the firewall": 1})

	for port := range 4097 {
		r.Send("access", packets.Between(fmt.Sprint("100.64.7.9:", 1024+port), server).UDP(nil))
	}
	r.WantDrops(map[string]uint64{"nat: subscriber is over its quota": 1})
	kit.Only(t, r.Send("partner", packets.Between(subscriber, server).UDP(nil)), "core")
}
