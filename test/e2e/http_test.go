package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"weft/cli/web/client"
	"weft/test/needs"
)

// url waits for the daemon to log where it serves HTTP.
func (d *daemon) url() (url string) {
	d.t.Helper()
	eventually(d.t, func() error {
		if url = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(d.Log()); url == "" {
			return fmt.Errorf("no URL in:\n%s", d.Log())
		}
		return nil
	})
	return url
}

func fetch(url string) (string, error) {
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}).Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, text)
	}
	return string(text), err
}

func TestPromtoolAcceptsMetrics(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "promtool")
	const more = "set interface nat44 in lan out wan\nnat44 add interface address wan\nfirewall set create friends addresses\n"
	d := start(t, offline("in "+datagrams(t, 100), "")+outbound+more, "--http", "localhost:0", "--workers", "2")
	d.awaitSent(100)
	text, err := fetch(d.url() + "/metrics")
	must(t, err)
	wantText(t, text, `weft_interface_tx_packets_total{interface="wan"} 100`, `weft_nat44_udp_ports{address="198.18.0.1"`, "weft_conntrack_entries{",
		"weft_neighbor_limit 65536")
	check := exec.CommandContext(patiently(t), "promtool", "check", "metrics")
	check.Stdin = strings.NewReader(text)
	if out, err := check.CombinedOutput(); err != nil || len(out) > 0 {
		t.Errorf("promtool: %v\n%s", err, out)
	}
}

func TestHTTPSurvivesTakeovers(t *testing.T) {
	t.Parallel()
	d := start(t, offline("", ""), "--http", "localhost:0")
	url := d.url()
	api, err := client.New(url, d.Socket+".write-token", nil)
	must(t, err)
	finish := keepUp(t, func(int) error {
		_, err := fetch(url + "/readyz")
		return err
	})
	d = launch{}.takeOver(d, "")
	d = launch{}.takeOver(d, "", "--http", strings.TrimPrefix(url, "http://"))
	finish()
	must(t, api.Run(patiently(t), "set interface mtu 1400 wan", io.Discard))
	launch{}.takeOver(d, "", "--http", "off")
	if _, err := fetch(url + "/healthz"); err == nil {
		t.Error("the port is still open")
	}
}

func TestLogIsJSONAndHasNoToken(t *testing.T) {
	t.Parallel()
	d := start(t, offline("", ""), "--http", "localhost:0", "--log-format", "json", "--log-level", "debug")
	d.ctl("set interface mtu 1400 wan").succeeds()
	d.stop()
	for line := range strings.Lines(d.Log()) {
		decode[struct{ Msg string }](t, line)
	}
	wantText(t, d.Log(), `"what":"set interface mtu 1400 wan"`)
	if strings.Contains(d.Log(), strings.TrimSpace(string(read(t, d.Socket+".write-token")))) {
		t.Error("the token is in the log")
	}
	weft(t, "run", "--socket", d.Socket, "--log-format", "json", "--http", "192.0.2.1:0").fails(`"level":"ERROR"`, "needs TLS")
}

func TestTopAndHelp(t *testing.T) {
	t.Parallel()
	d := start(t, offline("", ""))
	wantText(t, weft(t, "top", "--socket", d.Socket, "--count", "1", "--every", "100ms").succeeds(), "RX PKT/S", "wan")
	weft(t, "top", "--socket", d.Socket+"x").fails("no daemon answers")
	wantText(t, d.ctl("help").succeeds(), "Graph edits\n  graph add <name> <type>\n")
	wantText(t, d.ctl("help", "rewire").succeeds(), "Lead a node's edges")
	d.ctl("help", "frobnicate").fails("no command has")
}
