package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"weft/test/needs"
)

const packetsToKafka = "stream add all from packets lateness 1ms to kafka rows"

func awaitGone(t *testing.T, pid int) {
	t.Helper()
	eventually(t, func() error {
		if status, err := os.ReadFile(fmt.Sprint("/proc/", pid, "/status")); err == nil && !strings.Contains(string(status), "State:\tZ") {
			return fmt.Errorf("process %d lives on", pid)
		}
		return nil
	})
}

// The same rows go to a file, which says what Kafka must have.
func TestKafkaMissesNothingThroughOutagesAndKills(t *testing.T) {
	needs.Programs(t, "kcat")
	t.Parallel()
	const count = 3000
	b, state, rows, in := newBroker(t), openDir(t), filepath.Join(openDir(t), "rows"), datagrams(t, count)
	config := b.config("") + packetsToKafka + " to jsonl " + rows
	d := start(t, config, "--state-dir", state, "--workers", "2")
	// The broker acknowledges nothing, so the kills that follow meet a batch in flight.
	inFlight := func() kafkaRow {
		client := d.awaitKafka("rows", allDelivered)
		fault := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.RequestTimedOut, Count: -1})
		d.streamCapture(in, count)
		must(t, fault.Wait(patiently(t), 1))
		return client
	}
	restartBroker := func() { b.down(); b.up() }

	client := inFlight()
	must(t, syscall.Kill(client.PID, syscall.SIGKILL))
	d.awaitKafka("rows", func(r kafkaRow) bool { return r.Restarts == 1 && r.Waiting > 0 })
	restartBroker()

	client = inFlight()
	d.kill()
	awaitGone(t, client.PID)
	restartBroker()
	d = start(t, config, "--state-dir", state)
	d.awaitKafka("rows", allDelivered)

	b.down()
	d.streamCapture(in, count)
	d.awaitKafka("rows", kafkaSays("down", ""))
	d.ctl("config apply " + file(t, "empty", "create interface pcap name other")).succeeds()
	d.ctl("config rollback").succeeds()
	d.streamCapture(in, count)
	d = launch{}.takeOver(d, "", "--state-dir", state)
	d.streamCapture(in, count)
	d.kill()
	d = start(t, config, "--state-dir", state)
	d.streamCapture(in, count)
	d.stop()
	d = start(t, config, "--state-dir", state)
	if r := d.awaitKafka("rows", kafkaSays("down", "")); r.Waiting < count || r.Lost > 0 {
		t.Errorf("%+v", r)
	}
	b.up()
	d.awaitKafka("rows", allDelivered)

	out, err := exec.CommandContext(patiently(t), "kcat", "-C", "-b", b.address, "-t", "rows", "-e", "-q", "-f", "%k %h %s\n").Output()
	must(t, err)
	var got strings.Builder
	seen := map[string]string{}
	for line := range strings.Lines(string(out)) {
		id, value, _ := strings.Cut(strings.TrimPrefix(line, "edge/all id="), " ")
		if first, again := seen[id]; again && first != value || !strings.Contains(value, `"id":"`+id+`"`) {
			t.Fatalf("got %s after %s", line, first)
		} else if !again {
			seen[id] = value
			got.WriteString(value)
		}
	}
	if want := string(read(t, rows)); got.String() != want || len(seen) < count {
		t.Errorf("Kafka has %d different rows, which are not the file's %d in order", len(seen), strings.Count(want, "\n"))
	}
	t.Log(len(seen), "rows in", strings.Count(string(out), "\n"), "records")
}

func TestKafkaSpoolIsBoundedAndCountsWhatItLoses(t *testing.T) {
	t.Parallel()
	const count = 10_000
	b := newBroker(t)
	b.down()
	d := start(t, b.config("spool 1")+packetsToKafka, "--state-dir", openDir(t))
	d.streamCapture(datagrams(t, count), count)
	full, made := d.awaitKafka("rows", kafkaSays("down", "")), show[struct{ Rows int }](d, "show streams")[0].Rows
	if full.Lost == 0 || full.Waiting+full.Lost != made || full.Bytes > 1<<20+1024 || full.Bytes < 1<<20-1024 {
		t.Fatalf("%+v, of %d rows", full, made)
	}
	b.up()
	d.awaitKafka("rows", allDelivered)
	d.streamCapture(datagrams(t, 10), 10)
	if b.consume("rows", full.Waiting+10); d.awaitKafka("rows", allDelivered).Lost != full.Lost {
		t.Error("the room has not come back")
	}
	wantText(t, d.Log(), "the spool is full", "cannot reach Kafka", "Kafka is in reach")
}

func TestKafkaTopicThatIsRefusedHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	b, in := newBroker(t), datagrams(t, 10)
	d := start(t, b.config("")+packetsToKafka+" to kafka typo to kafka late", "--state-dir", openDir(t))
	d.streamCapture(in, 10)
	b.consume("rows", 10)
	d.awaitKafka("typo", kafkaSays("refused", "UNKNOWN_TOPIC"))
	d.ctl("clear kafka spool typo").succeeds()
	d.awaitKafka("typo", func(r kafkaRow) bool { return r.Waiting == 0 && r.Lost == 10 && r.Bytes == 0 && r.Restarts == 0 })
	must(t, b.CreateTopic("late", 1, nil))
	b.consume("late", 10)

	d.awaitKafka("late", allDelivered)
	must(t, b.DeleteTopic("late"), b.CreateTopic("late", 1, nil))
	d.streamCapture(in, 10)
	b.consume("late", 10)
}

func TestKafkaSkipsOnlyRecordsThatItWillNeverTake(t *testing.T) {
	t.Parallel()
	b := newBroker(t, kfake.BrokerConfigs(map[string]string{"message.max.bytes": "600"}))
	var routes strings.Builder
	for i := range 200 {
		fmt.Fprintf(&routes, "ip route add 10.%d.0.0/16 via drop\n", i)
	}
	d := start(t, b.config("")+"set kafka config topic rows\n"+routes.String()+packetsToKafka, "--state-dir", openDir(t))
	d.awaitKafka("rows", func(r kafkaRow) bool { return r.Lost == 1 && strings.Contains(r.Error, "MESSAGE_TOO_LARGE") })
	d.ctl("config apply " + file(t, "next", b.config("")+packetsToKafka)).succeeds()
	d.streamCapture(datagrams(t, 100), 100) // together they are too large too
	b.consume("rows", 100)
}

func TestKafkaIsReachedOfflineOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	const count = 10_000
	b, state, in := newBroker(t), openDir(t), "lan="+datagrams(t, count)
	b.ControlKey(kmsg.ApiVersions.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		if _, err := os.Stat(filepath.Join(state, "asked")); err != nil {
			t.Error("it has connected unasked")
		}
		return nil, nil, false
	})
	text := offline("", "") + b.config("spool 1") + "set kafka config topic changes\n" + packetsToKafka
	config := file(t, "weft.conf", text)
	weft(t, "check", config).succeeds()
	weft(t, "check", file(t, "weft.conf", b.config("ca /no/such/file"))).succeeds()
	if o := weft(t, "replay", config, "--in", in, "--state-dir", state); o.status != 0 || !strings.Contains(o.stderr, "give --connect") {
		t.Error(o)
	} else if _, err := os.Stat(filepath.Join(state, "kafka-spool")); err == nil {
		t.Error("a replay has made a spool")
	}
	weft(t, "run", config, "--socket", filepath.Join(state, "s")).fails("--state-dir")
	weft(t, "process", "kafka").fails("starts this process itself")

	must(t, os.WriteFile(filepath.Join(state, "asked"), nil, 0o600))
	rows := decode[[]kafkaRow](t, weft(t, "replay", config, "--in", in, "--connect", "--json", "-e", "show kafka").succeeds())
	if len(rows) != 1 || rows[0].Delivered != count { // that is more than the spool holds
		t.Errorf("%+v", rows)
	}
	b.consume("rows", count)

	d := start(t, text, "--state-dir", state)
	before := d.awaitKafka("rows", allDelivered)
	d.ctl("explain from lan udp 10.0.0.2:1000 198.18.0.2:7").succeeds()
	if after := d.awaitKafka("rows", allDelivered); after != before {
		t.Errorf("explain has made %+v of %+v", after, before)
	}
}
