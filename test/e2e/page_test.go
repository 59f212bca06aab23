package e2e

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"weft/test/lab"
	"weft/test/needs"
)

const gatewayWithPage = `firewall add deny from lan proto udp dport 69 name no-tftp
firewall add permit from lan to wan name outbound
set interface nat44 in lan out wan
nat44 add interface address wan
`

// chatter sends waves of datagrams to an echo and to a port that is denied, and some TCP, until its result is called.
func (n network) chatter() (stop func()) {
	ctx := patiently(n.t)
	listener, errTCP := n.Server.Listen(ctx, lab.Server4+":443")
	echo, err := n.Server.ListenUDP(ctx, ":53")
	must(n.t, errTCP, err)
	go lab.Echo(listener)
	go func() {
		for datagram := make([]byte, 1500); ; {
			size, from, err := echo.ReadFrom(datagram)
			if err != nil {
				return
			}
			_, _ = echo.WriteTo(datagram[:size], from)
		}
	}()
	var conns []net.Conn
	for _, address := range []string{lab.Server4 + ":69", endpoint(lab.Server6, 53), lab.Server4 + ":53", lab.Server4 + ":53", lab.Server4 + ":53"} {
		conn, err := n.Client.Dial(ctx, "udp", address)
		must(n.t, err)
		conns = append(conns, conn)
	}
	began := time.Now()
	finish := keepUp(n.t, func(round int) error {
		seconds := time.Since(began).Seconds()
		for i, conn := range conns {
			for range i + 1 + int(float64(2*i+1)*(1+math.Sin(seconds/4+float64(i)))) {
				_, _ = conn.Write(make([]byte, 100+200*i)) // edits are meant to lose some
			}
		}
		if round%20 == 0 {
			go func() {
				ctx, cancel := context.WithTimeout(context.Background(), time.Second)
				defer cancel()
				if conn, err := n.Client.Dial(ctx, "tcp", lab.Server4+":443"); err == nil {
					_ = errors.Join(lab.Bounce(ctx, conn, 100_000), conn.Close())
				}
			}()
		}
		time.Sleep(10 * time.Millisecond)
		return nil
	})
	return func() {
		finish()
		must(n.t, listener.Close(), echo.Close())
	}
}

func box(node string) string { return fmt.Sprintf(".box[data-node=%q]", node) }

func TestPage(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "chromium", "nsenter")
	n := newNetwork(t, 1)
	d := n.route(gatewayWithPage, "--http", "localhost:0")
	defer n.chatter()()
	b := newBrowser(d)
	b.do(chromedp.Navigate(d.url()))
	busy := func(node string) { b.await(first(box(node) + ":not(.idle, .new)")) }
	idle := func(node string) { b.await(first(box(node) + ".idle")) }
	configured := func(lines string) {
		eventually(t, func() error {
			if config := d.ctl("show config").succeeds(); !strings.Contains(config, lines) {
				return fmt.Errorf("no %q in:\n%s", lines, config)
			}
			return nil
		})
	}

	// Without a token there are rates and drops, and no flows.
	busy("wan-tx")
	b.awaitText(box("firewall")+" .drops", "/s")
	b.press("3")
	b.awaitText("#panel", "Flows take the read token")
	b.click("#token")
	b.enter("#token-dialog input", "not-the-token-at-all")
	b.awaitText("#token-dialog .error", "does not know")
	b.enter("#token-dialog input", strings.TrimSpace(string(read(t, d.Socket+".write-token"))))
	b.awaitText("#panel .items", "NAT 198.18.0.1:")
	b.photograph("flows", 0)

	d.ctl("stream add talkers from packets by src dport window tumbling 1s count sum bytes top 5").succeeds()
	b.click("#tab-streams")
	b.awaitText("#streams .rows", lab.Client4)
	b.photograph("streams", 0)
	d.ctl("stream del talkers").succeeds()
	b.awaitText("#streams", "There are no streams")
	b.click("#tab-flows")

	// What was typed comes back as text.
	const markup = "<img src=x onerror=alert(1)>"
	b.enter("#find input", markup)
	b.awaitText("#toast", markup)
	b.enter("#flows input", markup)
	b.awaitText("#flows .error", "filter")
	b.enter("#flows input", "udp and port 53")
	b.await(first("#panel .items") + ".children.length === 4")

	// A flow's path, and that of a packet that was really dropped.
	b.click("#panel .items button")
	b.await(first(box("wan-tx") + ".walked"))
	b.click("#trace [name=dropped]")
	b.enter("#trace [name=filter]", "udp and port 69")
	b.await(first(box("firewall") + ".ends"))
	b.awaitText(".steps", "no-tftp")
	b.photograph("trace", 0)

	// Insert a node with the keyboard alone. Nothing changes until it is applied.
	b.press(kb.Escape + kb.Escape + "/")
	b.enter("#find input:focus", "nat44-source")
	b.press(kb.ArrowDown)
	b.await(first(box("ip4-rewrite") + ":focus"))
	b.press("i")
	b.await(first("select[name=type]:focus"))
	b.press("\ttally\r")
	b.awaitText(".diff", "+graph insert tally before ip4-rewrite")
	b.await(first(box("tally") + ".new"))
	b.photograph("edit", 0)
	if config := d.ctl("show config").succeeds(); strings.Contains(config, "tally") {
		t.Fatalf("the edit was made before it was applied:\n%s", config)
	}
	b.click("#apply")
	configured("graph add tally count\ngraph insert tally before ip4-rewrite\n")
	busy("tally")

	// An edge that is dragged where packets cannot go is refused. One that is cut stops the traffic, until that is undone.
	b.click(box("tally"))
	b.click("#panel table button")
	x, y := b.middle(".handle")
	toX, toY := b.middle(box("ip4-lookup"))
	b.do(chromedp.DragAndDropXY(x, y, toX, toY))
	b.awaitText("#toast", "would skip nodes")
	b.click("#cut")
	b.click("#apply")
	configured("graph rewire tally from ip4-rewrite to drop\n")
	idle("ip4-rewrite")
	b.awaitText(box("graph-drop")+" .drops", "/s")
	b.click("#toast button")
	busy("ip4-rewrite")

	// Remove it again.
	b.click(box("tally"))
	b.press(kb.Delete)
	b.awaitText(".diff", "-graph add tally count")
	b.click("#apply")
	b.await("!" + first(box("tally")))

	// A change in text shows up, and groups fold.
	d.script("graph group pair add count", "graph group pair add count", "graph add constructor pair", "graph insert constructor before ip6-lookup").succeeds()
	busy("constructor/2")
	b.click(box("constructor/1"))
	b.press("z")
	b.awaitText(".box.folded:not(.idle)", "constructor (2)")
	d.ctl("graph remove constructor").succeeds()
	b.press(kb.Escape + "1")
	b.photograph("overview", 30*time.Second)

	// In a large graph no node covers another.
	more := []string{"create sub-interfaces lan 100", "policer add name p rate 1gbit", "policer input name p wan"}
	for i := range 17 {
		more = append(more, fmt.Sprint("create interface pcap name port", i))
	}
	d.script(more...).succeeds()
	b.press("a")
	b.await(`document.querySelectorAll(".box").length >= 80`)
	b.middle("#picture")
	b.await(`[...document.querySelectorAll(".frame")].map((e) => e.getBoundingClientRect()).every((a, i, all) =>
		all.slice(0, i).every((b) => a.right < b.left || b.right < a.left || a.bottom < b.top || b.bottom < a.top))`)
	b.photograph("large", time.Second)
}
