package web_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"weft/cli/command"
	"weft/cli/web"
	"weft/cli/web/client"
	"weft/dataplane/control"
	"weft/test/kit"
)

type rig struct {
	*kit.Router
	t           *testing.T
	server      *web.Server
	port        *web.Listener
	read, write string // values of the header
	http        http.Client
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func loading(t *testing.T, o web.Options, features ...control.Feature) *rig {
	t.Helper()
	r, log := &rig{Router: kit.New(t, kit.Routing, kit.Options{Features: features}), t: t}, slog.New(slog.DiscardHandler)
	o.Address = "localhost:0"
	port, err := web.Listen(o, filepath.Join(t.TempDir(), "sock"), nil)
	must(t, err)
	read, errRead := os.ReadFile(port.ReadToken)
	write, err := os.ReadFile(port.WriteToken)
	must(t, errRead, err)
	r.read, r.write = "Authorization: Bearer "+strings.TrimSpace(string(read)), "Authorization: Bearer "+strings.TrimSpace(string(write))
	r.port, r.server = port, web.NewServer(port, r.System, log)
	r.server.Start(log)
	t.Cleanup(r.server.Stop)
	return r
}

func serve(t *testing.T, features ...control.Feature) *rig {
	t.Helper()
	r := loading(t, web.Options{}, features...)
	r.server.Configured()
	return r
}

// want posts the body, or gets the path if there is none, and returns the answer.
func (r *rig) want(status int, path, body string, headers ...string) string {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.t.Context(), map[bool]string{true: "GET", false: "POST"}[body == ""], r.port.URL()+path, strings.NewReader(body))
	must(r.t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	response, err := r.http.Do(request)
	must(r.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(r.t, err)
	if response.StatusCode != status {
		r.t.Errorf("%s %.60q with %q: got %s, want %d: %s", path, body, headers, response.Status, status, text)
	}
	if !strings.Contains(response.Header.Get("Content-Security-Policy"), "frame-ancestors 'none'") || response.Header.Get("Access-Control-Allow-Origin") != "" {
		r.t.Errorf("%s has the headers %v", path, response.Header)
	}
	return string(text)
}

const commands = "/api/v1/commands"

func TestWithoutATokenThereAreOnlyCounters(t *testing.T) {
	r := serve(t)
	for _, path := range []string{"/", "/healthz", "/readyz", "/metrics", "/api/v1/overview"} {
		r.want(200, path, "")
	}
	for _, header := range []string{"X-Nothing: 1", "Authorization: Bearer ", "Authorization: Bearer 0123456789abcdefgh", r.read + "x"} {
		r.want(401, "/api/v1/show/flows", "", header)
		r.want(401, commands, "show trace", header)
	}
	r.want(401, "/api/v1/show/flows?token="+strings.TrimPrefix(r.read, "Authorization: Bearer "), "")
	r.want(401, "/metrics", "", "X-Forwarded-For: 192.0.2.1")
	r.want(200, "/api/v1/show/ip/fib/10.0.0.0%2F24", "", r.read)
	r.want(422, "/api/v1/show/packets%0Aclear%20errors", "", r.write)
}

func TestReadRoleChangesNothing(t *testing.T) {
	r := serve(t, control.Feature{Name: "files", Commands: []control.Command{{
		Syntax: "show contents [<file>]",
		Run:    func(*control.Call, *command.Args) (command.Result, error) { return command.Done(), nil },
	}}})
	path, before := filepath.Join(t.TempDir(), "file"), r.Latest().Number
	for _, script := range []string{
		"set interface mtu 1400 wan", "clear errors", "clear flows", "ping 10.0.0.2", "trace add 1", "config save " + path, "config diff " + path,
		"config apply " + path, "config rollback", "config confirm", "exec " + path, "plugin load " + path, "graph revive x",
		`graph preview "graph add a count"`, "show packets\nclear errors", "show packets\rclear errors", "show contents " + path,
	} {
		if text := r.want(403, commands, script, r.read); strings.Contains(text, "received") {
			t.Errorf("part of %q ran", script)
		}
	}
	if _, err := os.Stat(path); err == nil || r.Latest().Number != before {
		t.Error("something changed")
	}
	r.want(200, commands, "show flows\nshow contents\nconfig history", r.read)
	r.want(413, commands, strings.Repeat("show packets\n", 10_000), r.read)
}

func TestReadRoleSeesNoSecret(t *testing.T) {
	r := serve(t)
	r.want(200, commands, "create memif socket id 0 filename "+filepath.Join(t.TempDir(), "memif"), r.write)
	r.want(200, commands, "create interface memif slave name hunter secret hunter2", r.write)
	for script, want := range map[string]string{"show config": "name hunter secret", "show config 3": "hidden", "config history": "hidden"} {
		if text := r.want(200, commands, script, r.read); strings.Contains(text, "hunter2") || !strings.Contains(text, want) {
			t.Errorf("%s gave %s", script, text)
		}
	}
	if text := r.want(200, commands, "show config", r.write); !strings.Contains(text, "secret hunter2") {
		t.Errorf("the write role got %s", text)
	}
}

func TestOtherSitesAreRefused(t *testing.T) {
	r := serve(t)
	for _, header := range []string{"Host: rebound.example", "Host: localhost.example", "Origin: http://other.example", "Origin: null", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site"} {
		r.want(403, commands, "set interface mtu 1400 wan", r.write, header)
		r.want(403, "/metrics", "", header)
	}
	r.want(200, "/", "", "Sec-Fetch-Site: cross-site")
	r.want(200, commands, "show packets", r.write, "Origin: "+r.port.URL())
}

func TestTokensChangeWithTheirFiles(t *testing.T) {
	r := serve(t)
	must(t, os.WriteFile(r.port.WriteToken, []byte("another-token-of-some-length\n"), 0o600), os.Remove(r.port.ReadToken))
	r.want(401, commands, "show packets", r.write)
	r.want(401, commands, "show packets", r.read)
	r.want(401, commands, "show packets", "Authorization: Bearer")
	r.want(200, commands, "clear errors", "Authorization: Bearer another-token-of-some-length")
}

func TestUnsafeOptionsAreRefused(t *testing.T) {
	dir := t.TempDir()
	file := func(name, text string, mode os.FileMode) string {
		path := filepath.Join(dir, name)
		must(t, os.WriteFile(path, []byte(text), mode), os.Chmod(path, mode))
		return path
	}
	const local, token = "localhost:0", "0123456789abcdef"
	for cause, o := range map[string]web.Options{
		":0, so it needs TLS":  {Address: ":0"},
		"192.0.2.1:0, so it":   {Address: "192.0.2.1:0"},
		"an address and a":     {Address: "8080"},
		"or neither":           {Address: local, Cert: "cert"},
		"open to other users":  {Address: local, ReadToken: file("open", token, 0o644)},
		"must hold one word":   {Address: local, WriteToken: file("short", "secret", 0o600)},
		"must differ":          {Address: local, ReadToken: file("a", token, 0o600), WriteToken: file("b", token+"\n", 0o600)},
		"is not a plain file":  {Address: local, ReadToken: dir},
		"--http-cert and --ht": {Address: local, Cert: file("cert", "x", 0o600), Key: file("key", "x", 0o600)},
	} {
		if _, err := web.Listen(o, filepath.Join(dir, "sock"), nil); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%+v: got %v, want %q", o, err, cause)
		}
	}
}

func TestOnlyHealthAnswersWhileLoading(t *testing.T) {
	r := loading(t, web.Options{})
	r.want(200, "/healthz", "")
	r.want(503, "/readyz", "")
	r.want(503, commands, "set interface mtu 1400 wan", r.write)
}

func TestClientOverTLS(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // of a certificate for loopback
	lender.Close()
	o := web.Options{Cert: filepath.Join(t.TempDir(), "cert"), Key: filepath.Join(t.TempDir(), "key")}
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(t, err, os.WriteFile(o.Key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600),
		os.WriteFile(o.Cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600))
	r, trust := loading(t, o), &tls.Config{RootCAs: x509.NewCertPool()}
	r.server.Configured()
	trust.RootCAs.AddCert(lender.Certificate())
	r.http.Transport = &http.Transport{TLSClientConfig: trust}
	r.want(401, "/metrics", "", "Host: router.example")
	r.want(200, "/metrics", "", "Host: router.example", r.read)

	c, err := client.New(r.port.URL(), r.port.WriteToken, trust)
	must(t, err)
	revision := r.Latest().Number
	must(t, c.RunAt(t.Context(), revision, "set interface mtu 1400 wan", io.Discard))
	for status, err := range map[int]error{
		412: c.RunAt(t.Context(), revision, "set interface mtu 1300 wan", io.Discard),
		422: c.Run(t.Context(), "set interface mtu 1300 wan\nnonsense", io.Discard),
		200: c.Run(t.Context(), "show packets\nshow interface none", io.Discard),
	} {
		if failure, ok := errors.AsType[*client.Error](err); !ok || failure.Status != status {
			t.Errorf("got %#v, want status %d", err, status)
		}
	}
	rows, err := client.Get[[]struct{ MTU int }](t.Context(), c, "show", "interface", "wan")
	if err != nil || len(rows) != 1 || rows[0].MTU != 1400 || r.Latest().Who != "http 127.0.0.1" {
		t.Errorf("got %v and %v, by %s", rows, err, r.Latest().Who)
	}
	if _, err := client.New("http://router.example", r.port.ReadToken, nil); err == nil {
		t.Error("the client would send its token in the clear")
	}
}

func TestStalledClientsHoldUpNobodyElse(t *testing.T) {
	r := serve(t)
	dial := func(text string) net.Conn {
		conn, err := net.Dial("tcp", strings.TrimPrefix(r.port.URL(), "http://"))
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		fmt.Fprint(conn, text)
		return conn
	}
	silent := dial("GET /")
	for range 20 {
		dial("POST " + commands + " HTTP/1.1\r\nHost: localhost\r\n" + r.read + "\r\nContent-Length: 99\r\n\r\nshow")
	}
	dial("POST " + commands + " HTTP/1.1\r\nHost: localhost\r\n" + r.write + "\r\nContent-Length: 99\r\n\r\ndelete interface lan\n")
	r.want(200, commands, "set interface mtu 1400 lan", r.write)
	must(t, silent.SetDeadline(time.Now().Add(time.Minute)))
	if _, err := io.ReadAll(silent); err != nil {
		t.Errorf("a request that never ends was not cut off: %v", err)
	}
	r.want(429, commands, "show packets", r.read)
	r.want(200, "/metrics", "")
}
