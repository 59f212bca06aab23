package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"weft/test/lab"
	"weft/test/needs"
)

// selfSigned returns the files of a certificate for an address, and of its key.
func selfSigned(t *testing.T, address string) (certFile, keyFile string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.ParseIP(address)}, NotAfter: time.Now().Add(time.Hour)}
	template.Subject.CommonName = rand.Text()
	cert, errCert := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, errCert, err)
	return file(t, "cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		file(t, "key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
}

func TestOtherMachinesNeedTLSAndAToken(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "curl")
	n := newNetwork(t, 1)
	must(t, n.Router.AddAddress("eth1", "10.0.0.1/24"))
	cert, key := selfSigned(t, "10.0.0.1")
	d := launch{host: n.Router}.start(t, "", "--http", "10.0.0.1:8443", "--http-cert", cert, "--http-key", key)
	header := "Authorization: Bearer " + strings.TrimSpace(string(read(t, d.Socket+".read-token")))
	status := func(from *lab.Host, trusted, url string, more ...string) string {
		code, _ := from.Run(patiently(t), "curl", append(more, "-s", "--noproxy", "*", "-o", "/dev/null", "-w", "%{http_code}", "--cacert", trusted, url)...)
		return code
	}
	const site = "https://10.0.0.1:8443"
	for _, c := range []struct{ what, got, want string }{
		{"health", status(n.Client, cert, site+"/healthz"), "200"},
		{"no token", status(n.Client, cert, site+"/metrics"), "401"},
		{"no token, from the router as localhost", status(n.Router, cert, site+"/api/v1/overview", "-H", "Host: localhost"), "401"},
		{"the read token", status(n.Client, cert, site+"/metrics", "-H", header), "200"},
		{"a change with it", status(n.Client, cert, site+"/api/v1/commands", "-H", header, "-d", "clear errors"), "403"},
		{"no TLS", status(n.Client, cert, "http://10.0.0.1:8443/healthz"), "400"},
	} {
		if c.got != c.want {
			t.Errorf("%s: got status %s, want %s", c.what, c.got, c.want)
		}
	}

	renewed, renewedKey := selfSigned(t, "10.0.0.1")
	must(t, os.Rename(renewedKey, key), os.WriteFile(cert, read(t, renewed), 0o600))
	eventually(t, func() error {
		if code := status(n.Client, renewed, site+"/healthz"); code != "200" {
			return fmt.Errorf("with the renewed certificate the status is %s", code)
		}
		return nil
	})
}
