package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// broker is a kfake that can be stopped and started. It keeps its port meanwhile, and hangs up on callers.
type broker struct {
	*kfake.Cluster
	t       *testing.T
	address string
	socket  *os.File
	options []kfake.Opt
	closed  net.Listener
}

func newBroker(t *testing.T, options ...kfake.Opt) *broker {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	b := &broker{t: t, address: listener.Addr().String()}
	b.socket, err = listener.File()
	must(t, err, listener.Close())
	b.options = append(slices.Clone(options), kfake.NumBrokers(1), kfake.DataDir(t.TempDir()), kfake.SeedTopics(3, "rows", "changes"),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return net.FileListener(b.socket) }))
	b.up()
	t.Cleanup(func() {
		if b.Close(); b.closed != nil {
			_ = b.closed.Close()
		}
		must(t, b.socket.Close())
	})
	return b
}

func (b *broker) up() {
	if b.closed != nil {
		must(b.t, b.closed.Close())
	}
	cluster, err := kfake.NewCluster(b.options...)
	must(b.t, err)
	b.Cluster, b.closed = cluster, nil
}

func (b *broker) down() {
	b.Close()
	closed, err := net.FileListener(b.socket)
	must(b.t, err)
	b.closed = closed
	go func() {
		for conn, err := closed.Accept(); err == nil; conn, err = closed.Accept() {
			_ = conn.Close()
		}
	}()
}

// config names the broker, with more options.
func (b *broker) config(options string) string {
	return fmt.Sprintln("set kafka brokers", b.address, "sender edge", options)
}

// consume reads a topic with franz-go until it has so many different records, which it returns in order.
func (b *broker) consume(topic string, count int, options ...kgo.Opt) (records []*kgo.Record) {
	b.t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.address), kgo.ConsumeTopics(topic))...)
	must(b.t, err)
	defer client.Close()
	for ctx, seen := patiently(b.t), map[string]bool{}; len(records) < count; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			b.t.Fatalf("after %d of %d records: %v", len(records), count, err)
		}
		for r := range fetches.RecordsAll() {
			if id := string(r.Headers[0].Value); !seen[id] {
				seen[id], records = true, append(records, r)
			}
		}
	}
	return records
}

type kafkaRow struct {
	Topic, State                            string
	Waiting, Delivered, Lost, PID, Restarts int
	Bytes                                   int    `json:"spool_bytes"`
	Error                                   string `json:"last_error"`
}

func (d *daemon) awaitKafka(topic string, ok func(kafkaRow) bool) (found kafkaRow) {
	d.t.Helper()
	eventually(d.t, func() error {
		rows := show[kafkaRow](d, "show kafka")
		for _, found = range rows {
			if found.Topic == topic && ok(found) {
				return nil
			}
		}
		return fmt.Errorf("got %+v", rows)
	})
	return found
}

func allDelivered(r kafkaRow) bool { return r.State == "up" && r.Waiting == 0 }

func kafkaSays(state, text string) func(kafkaRow) bool {
	return func(r kafkaRow) bool { return r.State == state && strings.Contains(r.Error, text) }
}

// streamCapture gives the daemon's streams a capture, and waits until its rows have been spooled.
func (d *daemon) streamCapture(path string, packets int) {
	d.t.Helper()
	type streamRow struct{ Rows, Lost int }
	before := show[streamRow](d, "show streams")[0]
	d.script("create interface pcap name tap in "+path, "set interface mode tap monitor", "set interface state tap up").succeeds()
	eventually(d.t, func() error {
		if now := show[streamRow](d, "show streams")[0]; now.Rows+now.Lost < before.Rows+before.Lost+packets {
			return fmt.Errorf("got %+v after %+v", now, before)
		}
		return nil
	})
	d.ctl("delete interface tap").succeeds()
}

// identity is a certificate for loopback that is its own authority.
type identity struct {
	cert, key string // paths
	pair      []tls.Certificate
	pool      *x509.CertPool
}

func newIdentity(t *testing.T) identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"kafka.test"}, NotAfter: time.Now().Add(time.Hour)}
	cert, errCert := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, errCert, err)
	dir := t.TempDir()
	id := identity{filepath.Join(dir, "cert"), filepath.Join(dir, "key"), []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: key}}, x509.NewCertPool()}
	must(t, os.WriteFile(id.cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600),
		os.WriteFile(id.key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	id.pool.AppendCertsFromPEM(read(t, id.cert))
	return id
}
