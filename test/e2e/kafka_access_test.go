package e2e

import (
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"golang.org/x/sys/unix"

	"weft/test/lab"
	"weft/test/needs"
)

func TestKafkaWithTLSAndSASL(t *testing.T) {
	t.Parallel()
	const secret = `hunter2 "é"`
	server, client, stranger := newIdentity(t), newIdentity(t), newIdentity(t)
	b := newBroker(t, kfake.TLS(&tls.Config{Certificates: server.pair, ClientCAs: client.pool, ClientAuth: tls.RequireAndVerifyClientCert}), kfake.EnableSASL(),
		kfake.Superuser("PLAIN", "plain", secret), kfake.Superuser("SCRAM-SHA-256", "scram-sha-256", secret), kfake.Superuser("SCRAM-SHA-512", "scram-sha-512", secret))
	password, in := filepath.Join(t.TempDir(), "password"), datagrams(t, 5)
	must(t, os.WriteFile(password, []byte("hunter2 of old\n"), 0o600))
	ca, own := "ca "+server.cert, fmt.Sprint(" cert ", client.cert, " key ", client.key)
	sasl := func(mechanism string) string {
		return fmt.Sprint(" sasl ", mechanism, " user ", mechanism, " password-file ", password)
	}
	d := start(t, b.config("ca "+stranger.cert+own+sasl("plain"))+"set kafka config topic changes\n"+packetsToKafka, "--state-dir", openDir(t))
	d.streamCapture(in, 5)
	d.awaitKafka("rows", kafkaSays("down", "unknown authority"))
	for options, want := range map[string]string{
		ca + own + " server-name other.test": "not other.test",
		ca + own + sasl("scram-sha-256"):     "password",
	} {
		d.script(b.config(options)).succeeds()
		d.awaitKafka("rows", kafkaSays("down", want))
	}
	d.script(b.config("ca " + password)).fails("no certificate")
	d.script(b.config("cert " + client.cert + " key " + server.key)).fails("not a pair")
	d.script(b.config("ca /no/such/file")).fails("/no/such/file")
	d.script(b.config("ca " + file(t, "empty", "\n"))).fails("is empty")

	d.script(b.config(ca + own + sasl("scram-sha-256"))).succeeds()
	must(t, os.WriteFile(password, []byte(secret+"\r\n"), 0o600)) // it needs no command
	last := d.awaitKafka("rows", allDelivered)
	for _, mechanism := range []string{"plain", "scram-sha-512"} {
		d.script(b.config(ca + own + " server-name kafka.test" + sasl(mechanism))).succeeds()
		d.awaitKafka("rows", func(r kafkaRow) bool { return r.State == "up" && r.PID != last.PID })
		d.streamCapture(in, 5)
		last = d.awaitKafka("rows", allDelivered)
	}
	reader := []kgo.Opt{kgo.DialTLSConfig(&tls.Config{RootCAs: server.pool, Certificates: client.pair}), kgo.SASL(plain.Auth{User: "plain", Pass: secret}.AsMechanism())}
	b.consume("rows", 15, reader...)
	public := d.Log() + d.script("show config", "show kafka", "config history").succeeds() + string(read(t, fmt.Sprint("/proc/", last.PID, "/cmdline")))
	for _, r := range b.consume("changes", d.awaitKafka("changes", allDelivered).Delivered, reader...) {
		public += string(r.Value)
	}
	if strings.Contains(public, "hunter2") || strings.Contains(public, "PRIVATE KEY") {
		t.Error(public)
	}
}

func TestKafkaClientHasNothingOfTheDaemons(t *testing.T) {
	needs.Root(t)
	t.Parallel()
	b := newBroker(t)
	for _, l := range []launch{{}, {user: asNobody(), capabilities: []uintptr{unix.CAP_NET_ADMIN, unix.CAP_NET_RAW, unix.CAP_SETUID}}} {
		process, err := lab.NewDaemon(binary, openDir(t), b.config(""), "--state-dir", openDir(t))
		inherited, errOpen := os.Open(file(t, "inherited", ""))
		must(t, err, errOpen)
		l.env, process.ExtraFiles = []string{"TOKEN=hunter2"}, []*os.File{inherited}
		l.prepare(process.Cmd)
		must(t, process.Start(patiently(t), nil), inherited.Close())
		d := &daemon{Daemon: process, t: t}
		t.Cleanup(d.stop)
		pid := d.awaitKafka("", allDelivered).PID
		threads, _ := filepath.Glob(fmt.Sprint("/proc/", pid, "/task/*/status"))
		for _, path := range append(threads, fmt.Sprint("/proc/", pid, "/status")) {
			wantText(t, string(read(t, path)), "Uid:\t65534\t65534\t65534\t65534", "Gid:\t65534\t65534\t65534\t65534",
				"CapPrm:\t0000000000000000", "CapAmb:\t0000000000000000", "NoNewPrivs:\t1")
		}
		if strings.Contains(string(read(t, fmt.Sprint("/proc/", d.Process.Pid, "/status"))), "CapPrm:\t0000000000000000") {
			t.Error("the daemon has lost its own capabilities")
		}
		fds, _ := filepath.Glob(fmt.Sprint("/proc/", pid, "/fd/*"))
		for _, fd := range fds {
			if target, _ := os.Readlink(fd); strings.HasPrefix(target, "/") && !strings.HasPrefix(target, "/sys/fs/cgroup") {
				t.Error("the client has", target)
			}
		}
		if environment := string(read(t, fmt.Sprint("/proc/", pid, "/environ"))); len(fds) < 3 || strings.Contains(environment, "hunter2") {
			t.Error(fds, environment)
		}
		d.ctl("set kafka off").succeeds()
		awaitGone(t, pid)
	}
}
