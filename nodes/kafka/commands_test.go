package kafka_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"weft/test/kit"
)

func TestConfigurationLoadsAgainAndTouchesNothing(t *testing.T) {
	const config = `set kafka brokers a:9093,[2001:db8::9]:9093 tls ca "/no/such ca" cert /no/c key /no/k server-name b ` +
		`sasl scram-sha-512 user "a b" password-file /no/p spool 5 sender edge` + "\nset kafka config topic changes\n"
	const stream = "stream add s from packets to kafka rows\n"
	dir := t.TempDir()
	r := kit.New(t, config+stream, kit.Options{StateDir: dir})
	if got := r.Run("show config"); !strings.Contains(got, config+stream) {
		t.Error(got)
	}
	if made, _ := os.ReadDir(dir); len(made) > 0 {
		t.Error(made)
	}
	if r.Run("set kafka brokers c:1"); !strings.Contains(r.Run("show config"), "set kafka brokers c:1\nset kafka config topic changes\n") {
		t.Error(r.Run("show config"))
	}
	if r.Run("set kafka config off"); strings.Contains(r.Run("show config"), "changes") {
		t.Error(r.Run("show config"))
	}
	if r.Run("stream del s\nset kafka off"); strings.Contains(r.Run("show config"), "kafka") {
		t.Error(r.Run("show config"))
	}
}

func TestBadCommands(t *testing.T) {
	r := kit.New(t, "", kit.Options{})
	const brokers = "set kafka brokers a:1\n"
	for commands, want := range map[string]string{
		"set kafka brokers a":                                      "expected HOST:PORT",
		"set kafka brokers a:1,":                                   "expected HOST:PORT",
		"set kafka brokers a:65536":                                "expected HOST:PORT",
		"set kafka brokers ssl://a:1":                              "expected HOST:PORT",
		"set kafka brokers me:hunter2@a:1":                         "password-file",
		"set kafka brokers a:1 spool 0":                            "from 1 to",
		"set kafka brokers a:1 cert c":                             "key",
		"set kafka brokers a:1 sasl plain user u password-file p":  "in the clear",
		"set kafka brokers a:1 sasl plain user u password hunter2": "password-file",
		"set kafka brokers a:1 sender " + strings.Repeat("x", 256): "at most 255",
		"set kafka config topic t":                                 "no brokers",
		"stream add s from packets to kafka t":                     "no brokers",
		brokers + "set kafka config topic ..":                      "cannot name a topic",
		brokers + "stream add s from packets to kafka ../x":        "cannot name a topic",
		brokers + "stream add s from packets to kafka é":           "cannot name a topic",
		"clear kafka spool t":                                      "no spool",

		brokers + "stream add s from packets to kafka t\nset kafka off": "needs brokers",
	} {
		if _, err := r.Try(commands); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%s gives %v, want %s", commands, err, want)
		}
	}
}
