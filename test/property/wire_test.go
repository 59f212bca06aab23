package property

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"weft/test/kit"
	"weft/test/packets"
)

// Replay gives a fragment a vector of its own, and a device does not. There is one worker,
// since fragments take another way between workers than whole packets do, as they do through a card's queues.
func TestFlowsKeepTheirOrderAmongFragments(t *testing.T) {
	each(t, func(t *testing.T, c config, all []packet) {
		t.Helper()
		if c.nat && c.proxies { // a hairpin is proxied twice, and its client's next packets overtake the inner handshake
			all = slices.DeleteFunc(all, func(p packet) bool {
				client, server := p.conversation.hosts[0], p.conversation.hosts[1]
				return client.in == server.in && server.Src.Port() == proxied
			})
		}
		want := forward(t, c, all, shape{1, 1})
		if len(want) < 100 {
			t.Fatalf("only %d flows have passed", len(want))
		}
		for _, s := range []shape{{1, 11}, {1, 256}} {
			got := forward(t, c, all, s)
			for flow, frames := range want {
				if !slices.EqualFunc(got[flow], frames, kit.SameFrame) {
					t.Fatalf("with %+v, %s has other frames: %d for %d", s, flow, len(got[flow]), len(frames))
				}
			}
			if len(got) != len(want) {
				t.Errorf("with %+v, %d flows have passed, want %d", s, len(got), len(want))
			}
		}
	})
}

// forward returns each flow's forwarded frames. As on a wire, no answer comes before its question has left.
func forward(t *testing.T, c config, all []packet, s shape) map[string][]kit.Frame {
	t.Helper()
	r, flows := kit.New(t, c.text, kit.Options{Workers: s.workers, VectorSize: s.vectorSize}), map[string][]kit.Frame{}
	for second := 0; len(all) > 0; {
		r.Wait(time.Duration(all[0].second-second) * time.Second)
		second = all[0].second
		var burst []kit.Frame
		for sides := map[netip.AddrPort]*host{}; len(all) > 0 && all[0].second == second; all = all[1:] {
			client := all[0].conversation.hosts[0].Src // which conversations may share, and with it a mapping
			if sender, spoken := sides[client]; spoken && (sender != all[0].sender || sender == nil) {
				break
			}
			sides[client], burst = all[0].sender, append(burst, all[0].Frame)
		}
		for _, frame := range r.Feed(burst...) {
			if p, _ := packets.Decode(frame.Bytes); p.TTL < ownTTL && p.Offset == 0 {
				flow := fmt.Sprintf("%v from %v to %v by %s, starting %x", p.Proto, p.Src, p.Dst, frame.Interface, ports(p))
				flows[flow] = append(flows[flow], frame)
			}
		}
	}
	return flows
}

// ports returns, for ICMP, the whole header, which tells errors apart.
func ports(p packets.Packet) []byte {
	if p.Proto == tcp || p.Proto == udp {
		return p.Payload[:min(4, len(p.Payload))]
	}
	return p.Payload[:min(8, len(p.Payload))]
}
