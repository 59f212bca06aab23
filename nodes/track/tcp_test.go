package track_test

import (
	"encoding/binary"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

// A tcpScript has one step to a line. A segment is
//
//	SIDE FLAGS SEQ[+DATA] ACK [OPTION=N]... : VERDICT STATE [SECONDS]
//
// where > is the client on lan and < the server on wan, and the numbers count from each side's
// initial one. The verdict is "pass" or a key of tcpDrops. The state and the seconds left are those
// of `show flows`. The other step is
//
//	wait SECONDS : STATE
type tcpScript struct{ name, config, steps string }

func tcpDrops() map[string]string {
	return map[string]string{
		"denied": "denied",
		"stray":  "invalid: belongs to no flow",
		"flags":  "invalid: impossible flags",
		"state":  "invalid: not expected in this state",
		"window": "invalid: beyond the window",
		"unsent": "invalid: acknowledges unsent data",
		"stale":  "invalid: stale reset",
	}
}

const (
	tcpPickup  = "set conntrack tcp pickup on"
	tcpInbound = "firewall add permit from wan to lan"

	// Windows are 1000 unless a step says otherwise.
	tcpOpen = `
		> S 0 0 : pass syn-sent 120
		< SA 0 1 : pass syn-received 60
		> A 1 1 : pass established 432000`
	tcpHalfClosed = tcpOpen + `
		> FA 1 1 : pass fin-wait 120
		< A 1 2 : pass half-closed 3600`
	tcpTimeWait = tcpHalfClosed + `
		< FA 1 2 : pass last-ack 30
		> A 2 2 : pass time-wait 120`
	// After this the client has sent 2000 bytes, and may go on as far as 3001.
	tcpBusy = tcpOpen + `
		> A 1+1000 1 : pass established
		< A 1 1001 : pass established
		> A 1001+1000 1 : pass established
		< A 1 2001 : pass established 432000`
)

// runTCP plays scripts in both IP versions, and with initial numbers that make them wrap.
func runTCP(t *testing.T, scripts []tcpScript) {
	t.Helper()
	for _, script := range scripts {
		for _, family := range kit.Families() {
			t.Run(script.name+"/"+family.Name, func(t *testing.T) {
				config := kit.Routing + "set conntrack limit 100\nfirewall add permit from lan to wan\n" + script.config
				p := tcpPlayer{t: t, Router: kit.New(t, config, kit.Options{}), out: family.Outbound()}
				p.out.Src, p.out.Dst = netip.AddrPortFrom(p.out.Src.Addr(), 40000), netip.AddrPortFrom(p.out.Dst.Addr(), 80)
				for _, p.isn = range [][2]uint32{{1e6, 3e9}, {1<<32 - 500, 1<<31 - 2}, {1<<31 - 500, 1<<32 - 2}} {
					p.Run("clear flows")
					for line := range strings.Lines(strings.TrimSpace(script.steps)) {
						p.play(strings.TrimSpace(line))
					}
				}
			})
		}
	}
}

type tcpPlayer struct {
	*kit.Router
	t   *testing.T
	out packets.IP
	isn [2]uint32 // the client's and the server's
}

func (p *tcpPlayer) play(line string) {
	action, expectation, _ := strings.Cut(line, " : ")
	var got []string
	if words := strings.Fields(action); words[0] == "wait" {
		p.Wait(time.Duration(p.number(words[1])) * time.Second)
	} else {
		got = append(got, p.send(words))
	}
	got = append(got, p.flow()...)
	if want := strings.Fields(expectation); len(want) == 0 || !slices.Equal(got[:min(len(want), len(got))], want) {
		p.t.Fatalf("with initial numbers %d, %q gave %s", p.isn, line, strings.Join(got, " "))
	}
}

func (p *tcpPlayer) number(word string) uint32 {
	n, err := strconv.ParseInt(word, 10, 64)
	if err != nil {
		p.t.Fatal(err)
	}
	return uint32(n)
}

// send returns the verdict on a segment.
func (p *tcpPlayer) send(words []string) string {
	ip, in, out, own, other := p.out, "lan", "wan", p.isn[0], p.isn[1]
	if words[0] == "<" {
		ip, in, out, own, other = ip.Reversed(), out, in, other, own
	}
	sent, drops := p.Send(in, p.frame(ip, words[1:], own, other)), p.Drops()
	if len(sent) == 1 && sent[0].Interface == out && len(drops) == 0 {
		return "pass"
	}
	for verdict, reason := range tcpDrops() {
		if len(sent) == 0 && maps.Equal(drops, map[string]uint64{reason: 1}) {
			return verdict
		}
	}
	return fmt.Sprintf("%d frames and the drops %v,", len(sent), drops)
}

func (p *tcpPlayer) frame(ip packets.IP, words []string, own, other uint32) []byte {
	seq, data, hasData := strings.Cut(words[1], "+")
	s := packets.Segment{Flags: words[0], Seq: own + p.number(seq), Ack: other + p.number(words[2]), Window: 1000}
	if hasData {
		s.Data = int(p.number(data))
	}
	add := func(kind layers.TCPOptionKind, data ...byte) {
		s.Options = append(s.Options, layers.TCPOption{OptionType: kind, OptionData: data})
	}
	for _, word := range words[3:] {
		name, value, _ := strings.Cut(word, "=")
		switch n := p.number(value); name {
		case "window":
			s.Window = uint16(n)
		case "seq": // as it is on the wire
			s.Seq = n
		case "ack":
			s.Ack = n
		case "scale":
			add(layers.TCPOptionKindWindowScale, byte(n))
		case "sackok": // the length of its data, which should be 0
			add(layers.TCPOptionKindSACKPermitted, make([]byte, n)...)
		case "sack":
			add(layers.TCPOptionKindSACK, binary.BigEndian.AppendUint64(nil, uint64(s.Ack)<<32|uint64(other+n))...)
		default:
			p.t.Fatalf("no option is called %q", name)
		}
	}
	frame := ip.TCP(s)
	if strings.Contains(s.Flags, "N") { // AccECN's flag, which was once reserved
		at := map[bool]int{false: 20, true: 40}[ip.Six()] + 12
		frame = packets.Patched(frame, at, frame[14+at]|1)
	}
	return frame
}

// flow returns the state of the only flow, and the seconds that it has left.
func (p *tcpPlayer) flow() []string {
	flows := kit.Rows[struct {
		State   string
		Expires int
	}](p.Router, "show flows")
	if len(flows) == 0 {
		return []string{"none"}
	}
	if len(flows) > 1 {
		p.t.Fatalf("one connection has the flows %v", flows)
	}
	return []string{flows[0].State, strconv.Itoa(flows[0].Expires)}
}

func TestTCPTimeouts(t *testing.T) {
	idle := func(state string, seconds int, steps string) tcpScript {
		return tcpScript{name: state, steps: fmt.Sprintf("%s\nwait %d : %s\nwait 1 : none\n< A 1 1 : stray none", steps, seconds, state)}
	}
	runTCP(t, []tcpScript{
		idle("syn-sent", 120, "> S 0 0 : pass"),
		idle("syn-both", 120, "> S 0 0 : pass\n< S 0 0 : pass"),
		idle("syn-received", 60, "> S 0 0 : pass\n< SA 0 1 : pass"),
		idle("established", 432000, tcpOpen),
		idle("fin-wait", 120, tcpOpen+"\n< FA 1 1 : pass"),
		idle("half-closed", 3600, tcpHalfClosed),
		idle("last-ack", 30, tcpHalfClosed+"\n< FA 1 2 : pass"),
		idle("time-wait", 120, tcpTimeWait),
		idle("closed", 10, tcpOpen+"\n> R 1 0 : pass"),
		idle("refused", 10, "> S 0 0 : pass\n< RA 0 1 : pass"),
		{name: "unacknowledged data", steps: tcpOpen + `
			> A 1+100 1 : pass established 300
			> A 1+100 1 : pass established 300
			< A 1 51 : pass established 300
			< A 1 101 : pass established 432000`},
		{name: "only accepted segments refresh", steps: tcpBusy + `
			wait 10 : established 431990
			> A 9000 1 : window established 431990
			> A 1 1 : pass established 431990
			> A 2001 1 : pass established 432000`},
		{name: "a repeated SYN does not refresh", steps: `
			> S 0 0 : pass syn-sent 120
			wait 100 : syn-sent 20
			> S 0 0 : pass syn-sent 20
			> S 5000 0 : pass syn-sent 20
			wait 21 : none`},
		{name: "a repeated SYN+ACK does not refresh", steps: `
			> S 0 0 : pass
			< SA 0 1 : pass syn-received 60
			wait 50 : syn-received 10
			< SA 0 1 : pass syn-received 10`},
		{name: "configured", config: "set conntrack timeout half-closed 7", steps: tcpOpen + `
			> FA 1 1 : pass
			< A 1 2 : pass half-closed 7`},
	})
}

func TestTCPFlags(t *testing.T) {
	sound := map[string]string{
		"S": "established", "SU": "established", "SA": "established", "A": "established", "AU": "established",
		"FA": "fin-wait", "FAU": "fin-wait", "R": "closed", "RA": "closed",
	}
	var scripts []tcpScript
	for bits := range 32 {
		flags := ""
		for i, flag := range "SFRAU" {
			if bits>>i&1 != 0 {
				flags += string(flag)
			}
		}
		side, want := ">", "flags established"
		if state, ok := sound[flags]; ok {
			want = "pass " + state
		}
		if flags == "SA" {
			side = "<"
		}
		for _, extra := range []string{"-", "PECN"} {
			scripts = append(scripts, tcpScript{name: flags + extra, steps: fmt.Sprintf("%s\n%s %s 1 1 : %s", tcpOpen, side, flags+extra, want)})
		}
	}
	runTCP(t, append(scripts, tcpScript{name: "ECN handshake", steps: `
		> SECN 0 0 : pass syn-sent
		< SAE 0 1 : pass syn-received
		> AC 1 1 : pass established`}))
}

func TestTCPFirstSegments(t *testing.T) {
	const never = `
		> SA 0 1 : stray none
		> FA 1 1 : stray none
		> R 1 0 : stray none
		> RA 1 1 : stray none
		> SF 0 0 : stray none
		< S 0 0 : denied none`
	runTCP(t, []tcpScript{
		{name: "pickup off", steps: never + `
			> A 1 1 : stray none
			< A 1 1 : stray none`},
		{name: "pickup on", config: tcpPickup, steps: never + `
			< A 1 1 : denied none
			> A 1+10 1 : pass established 300
			> A 11 1 : pass established 300
			< A 1 11 : pass established 432000
			> A 900000+10 5000000 : pass established 300
			< R 77 0 : pass closed`},
		{name: "picked up, and reset unanswered", config: tcpPickup, steps: `
			> A 1 1 : pass established
			< R 1 0 : pass closed
			< A 1 1 : state closed`},
		{name: "a handshake after pickup is checked", config: tcpPickup, steps: `
			> A 7000 9000 : pass established
			> S 0 0 : pass established
			< SA 0 1 : pass syn-received
			> A 1 1 : pass established
			> A 9000 1 : window established
			< A 9000 1 : window established`},
	})
}

func TestTCPBounds(t *testing.T) {
	runTCP(t, []tcpScript{
		{name: "highest sequence number", steps: tcpBusy + `
			> A 4001 1 : window established 432000
			> A 3002+999 1 : window established 432000
			> A 3001+10 1 : pass established 300`},
		{name: "overshooting", steps: tcpBusy + `
			> FA 3002+997 1 : pass established 432000
			> A 3002+1 1 : pass established 432000
			< A 1 4001 : unsent established
			< A 1 4000 : pass established`},
		{name: "lowest sequence number", steps: tcpBusy + `
			> FA 999 1 : pass established
			> FA 1000 1 : pass fin-wait`},
		{name: "highest acknowledgement", steps: tcpBusy + `
			< A 1 2002 : unsent established
			< FA 1 2002 : unsent established
			< A 1 2001 : pass established`},
		{name: "lowest acknowledgement", steps: tcpOpen + `
			< FA 1 -66000 : pass established
			< FA 1 -65999 : pass fin-wait`},
		{name: "lowest acknowledgement of a large window", steps: `
			> S 0 0 scale=7 : pass
			< SA 0 1 scale=7 : pass
			> A 1 1 : pass
			> FA 1 -128000 : pass established
			> FA 1 -127999 : pass fin-wait`},
		{name: "SACK", steps: `
			> S 0 0 sackok=0 : pass
			< SA 0 1 sackok=0 : pass
			> A 101+100 1 : pass
			< A 1 1 sack=202 : unsent
			< A 1 1 sack=201 : pass
			> FA 1201 1 : pass fin-wait`},
		{name: "SACK that was not offered", steps: `
			> S 0 0 sackok=1 : pass
			< SA 0 1 sackok=0 : pass
			> A 1 1 : pass
			< A 1 1 sack=5000 : pass
			> A 5000 1 : window`},
		{name: "keepalive", steps: tcpBusy + `
			wait 10 : established 431990
			> A 2000 1 : pass established 432000
			> A 2000+1 1 : pass established 432000
			< A 0 2001 : pass established 432000`},
		{name: "zero window", steps: tcpOpen + `
			> A 1+1000 1 : pass
			< A 1 1001 window=0 : pass established 300
			> A 1001+1 1 : pass established 300
			< A 1 1001 window=0 : pass established 300
			< A 1 1002 : pass established 432000`},
		{name: "a segment after a zero-window probe", steps: tcpOpen + `
			> A 1+1000 1 : pass
			< A 1 1001 window=0 : pass
			> A 1001+1 1 : pass
			> FA 1002 1 : pass fin-wait`},
	})
}

func TestTCPWindowScale(t *testing.T) {
	// The client may start a segment at the edge, and none a whole window past it.
	edge := func(name, client, server string, window int) tcpScript {
		return tcpScript{name: name, steps: fmt.Sprintf(`
			> S 0 0 %s : pass
			< SA 0 1 %s : pass
			> A 1 1 : pass
			> A 2001 1 : window
			< A 1 1 : pass
			> A %d 1 : window
			> FA %d 1 : pass fin-wait`, client, server, 1+2*window, 1+window)}
	}
	runTCP(t, []tcpScript{
		edge("both offer", "scale=2", "scale=7", 1000<<7),
		edge("an offer of 0 counts", "scale=0", "scale=7", 1000<<7),
		edge("only the client offers", "scale=7", "", 1000),
		edge("only the server offers", "", "scale=7", 1000),
		edge("capped", "scale=1", "scale=15", 1000<<14),
		edge("the last of two counts", "scale=1", "scale=7 scale=3", 1000<<3),
	})
}

func TestTCPHandshakes(t *testing.T) {
	runTCP(t, []tcpScript{
		{name: "out of turn", steps: `
			> S 0 0 : pass
			> A 1 1 : state syn-sent
			> SA 0 1 : state syn-sent
			> FA 1 1 : state syn-sent
			< FA 1 1 : state syn-sent
			< SA 0 1 : pass syn-received
			< S 0 0 : state syn-received
			< A 1 1 : pass syn-received
			> A 1 0 : pass syn-received
			> A 1 1 : pass established
			> SA 0 1 : state established
			< S 0 0 : state established
			< SA 0 1 : pass established`},
		{name: "a false answer leaves no trace", steps: `
			> S 0 0 : pass
			< SA 900000 2 : unsent syn-sent
			< SA 0 1 : pass syn-received
			> A 1 1 : pass established`},
		{name: "a second answer does not replace the first", steps: `
			> S 0 0 : pass
			< SA 0 1 : pass syn-received
			< SA -900000 1 : pass syn-received
			> A 1 1 : pass established`},
		{name: "only the SYN of a SYN with data is acknowledged", steps: `
			> S 0+100 0 : pass
			< SA 0 1 : pass syn-received
			> A 1+100 1 : pass established
			< A 1 101 : pass established 432000`},
		{name: "the SYN is repeated without its data and options", steps: `
			> S 0+100 0 scale=7 : pass
			> S 0 0 : pass
			< SA 0 101 scale=7 : pass syn-received
			> A 101 1 : pass established
			< FA 100000 101 : pass fin-wait`},
		{name: "the client starts again with a lower number", steps: `
			> S 900000 0 : pass
			> S 0 0 : pass syn-sent
			< SA 0 1 : pass syn-received
			> A 1 1 : pass established`},
		{name: "simultaneous open", steps: `
			> S 0 0 : pass syn-sent
			< S 0 0 : pass syn-both
			> SA 0 1 : pass syn-received
			< SA 0 1 : pass syn-received
			> A 1 1 : pass established`},
		{name: "simultaneous open with a SYN+ACK lost beyond the router", steps: `
			> S 0 0 : pass syn-sent
			< S 0 0 : pass syn-both
			< SA 0 1 : pass syn-received
			> SA 0 1 : pass syn-received
			> SA 0 1 : pass syn-received
			< A 1 1 : pass established`},
	})
}

func TestTCPResets(t *testing.T) {
	runTCP(t, []tcpScript{
		{name: "exact", steps: tcpBusy + `
			> R 2001 0 : pass closed 10
			< A 1+10 2001 : pass closed 10`},
		{name: "inexact, and challenged", steps: tcpBusy + `
			> R 2500 0 : pass established 300
			< A 1 2001 : pass established
			> R 2001 0 : pass closed`},
		{name: "out of bounds", steps: tcpBusy + `
			> R 2000 0 : stale established 432000
			> R 9000 0 : window established 432000
			> RA 2001 9 : unsent established 432000`},
		{name: "after unacknowledged data", steps: tcpBusy + `
			> A 2001+100 1 : pass
			> RA 2101 1 : pass closed`},
		{name: "with an acknowledgement of zero", steps: tcpOpen + `
			> RA 1 0 ack=0 : pass closed`},
		{name: "after one FIN", steps: tcpHalfClosed + `
			< R 9000 0 : window half-closed
			< R 0 0 : stale half-closed
			< R 1 0 : pass closed`},
		{name: "after both FINs", steps: tcpTimeWait + `
			< R 9000 0 : pass closed`},
		{name: "refusal", steps: `
			> S 0 0 : pass
			< RA 0 2 seq=0 : unsent syn-sent
			< RA 0 -900000 seq=0 : pass syn-sent
			< RA 0 1 seq=0 : pass refused
			< SA 0 1 : state refused
			> A 1 1 : state refused
			> S 0 0 : pass syn-sent 120`},
		{name: "the client gives up", steps: `
			> S 0 0 : pass
			> R 1 0 : pass closed
			< SA 0 1 : state closed
			< A 1 1 : state closed`},
		{name: "the client rejects the answer", steps: `
			> S 0 0 : pass
			< SA 0 1 : pass
			> R 1 0 : pass closed`},
	})
}

func TestTCPClosing(t *testing.T) {
	runTCP(t, []tcpScript{
		{name: "a repeated FIN is one FIN", steps: tcpOpen + `
			> FA 1 1 : pass fin-wait
			> FA 1 1 : pass fin-wait
			< A 1 2 : pass half-closed 3600
			> FA 1 1 : pass half-closed 3600
			wait 3000 : half-closed
			< A 1+500 2 : pass half-closed 300
			> A 2 501 : pass half-closed 3600`},
		{name: "an ACK short of the FIN", steps: tcpOpen + `
			< FA 1+10 1 : pass fin-wait
			> A 1 11 : pass fin-wait
			> FA 1 11 : pass last-ack
			< A 12 2 : pass last-ack
			> A 2 12 : pass time-wait`},
		{name: "the last FIN is repeated", steps: tcpTimeWait + `
			< FA 1 2 : pass time-wait
			> A 2 2 : pass time-wait`},
	})
}

func TestTCPPortReuse(t *testing.T) {
	const again = `
		> S -900000 0 : pass syn-sent 120
		< SA 700000 -899999 : pass syn-received
		> A -899999 700001 : pass established 432000`
	runTCP(t, []tcpScript{
		{name: "in time-wait", steps: tcpTimeWait + again},
		{name: "before the last ACK", steps: tcpHalfClosed + `
			< FA 1 2 : pass last-ack
			> S 900000 0 : pass last-ack
			< A 2 2 : pass last-ack`},
		{name: "after a reset", steps: tcpOpen + "\n< R 1 0 : pass closed" + again},
		{name: "by the server, which is denied", steps: tcpTimeWait + `
			< S 700000 0 : denied time-wait`},
		{name: "by the server, which is permitted", config: tcpInbound, steps: tcpTimeWait + `
			< S 700000 0 : pass syn-sent
			> SA -900000 700001 : pass syn-received
			< A 700001 -899999 : pass established`},
		{name: "by the server after a reset", config: tcpInbound, steps: tcpOpen + `
			> R 1 0 : pass closed
			< S 700000 0 : pass syn-sent`},
		{name: "resynchronising", steps: tcpOpen + `
			> S 900000 0 scale=0 : pass established
			< SA 700000 900001 scale=7 : pass syn-received
			> A 900001 700001 : pass established
			< A 700001 900001 : pass established
			< A 700001 900002 : unsent established
			> FA 1000000 700001 : pass fin-wait`},
		{name: "an answer to another SYN", steps: tcpOpen + `
			> S 900000 0 : pass established
			< SA 700000 800001 : pass established
			> A 1 1 : pass established`},
		{name: "late duplicates of the handshake", steps: tcpBusy + `
			> S 0 0 : pass established
			> A 2001+10 1 : pass established
			< SA 0 1 : pass established
			< RA 90000 1 : window established
			< A 1 2011 : pass established 432000`},
		{name: "refused", steps: tcpOpen + `
			> S 900000 0 : pass established
			< RA 0 900001 seq=0 : pass closed`},
		{name: "the server and the router have an old connection", steps: tcpOpen + `
			> S 900000 0 : pass established
			< A 1 1 : pass established
			> R 1 0 : pass closed` + again},
		{name: "only the server has an old connection", steps: `
			> S 0 0 : pass syn-sent
			< A 500000 800000 : pass syn-sent
			> R 800000 0 : pass syn-sent
			> S 0 0 : pass syn-sent
			< SA 0 1 : pass syn-received`},
	})
}
