package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/kafka/client"
)

const defaultSpool, maxSpool, maxSender, maxTopic = 1024, 1 << 20, 255, 249

type settings struct {
	access
	spool       int // MiB for each topic, or 0 for the default
	sender      string
	configTopic string
}

func (s *settings) limit() int64 { return int64(cmp.Or(s.spool, defaultSpool)) << 20 }

func (s *settings) Clone() control.Settings { return new(*s) }

func (s *settings) Write(_ *control.Config, w io.Writer) {
	if s.brokers == "" {
		return
	}
	words := []string{"set", "kafka", "brokers", s.brokers}
	option := func(given bool, more ...string) {
		if given {
			words = append(words, more...)
		}
	}
	option(s.tls, "tls")
	option(s.ca != "", "ca", s.ca)
	option(s.cert != "", "cert", s.cert, "key", s.key)
	option(s.serverName != "", "server-name", s.serverName)
	option(s.mechanism != "", "sasl", s.mechanism, "user", s.user, "password-file", s.password)
	option(s.spool != 0, "spool", strconv.Itoa(s.spool))
	option(s.sender != "", "sender", s.sender)
	fmt.Fprintln(w, command.Join(words))
	if s.configTopic != "" {
		fmt.Fprintln(w, "set kafka config topic", s.configTopic)
	}
}

func setBrokers(tx *control.Tx, a *command.Args) (err error) {
	path := func(name string) string {
		if a.Get(name) == nil {
			return ""
		}
		return tx.Path(a.Text(name))
	}
	s := settings{sender: a.Text("sender"), configTopic: control.Read[*settings](tx.Config).configTopic, access: access{
		brokers: a.Text("brokers"), ca: path("ca"), cert: path("cert"), key: path("key"), serverName: a.Text("server"),
		user: a.Text("user"), password: path("password"),
	}}
	s.tls = a.Has("tls") || s.ca+s.cert+s.serverName != ""
	for _, mechanism := range []string{client.Plain, client.Scram256, client.Scram512} {
		if a.Has(mechanism) {
			s.mechanism = mechanism
		}
	}
	for broker := range strings.SplitSeq(s.brokers, ",") {
		err = cmp.Or(err, checkBroker(broker))
	}
	if v := a.Get("mebibytes"); v != nil && err == nil {
		s.spool, err = v.Within(1, maxSpool)
	}
	switch {
	case err != nil:
		return err
	case s.mechanism == client.Plain && !s.tls:
		return errors.New("sasl plain would send the password in the clear; add tls, or use scram-sha-512")
	case len(s.sender) > maxSender:
		return fmt.Errorf("a sender has at most %d bytes", maxSender)
	}
	*control.Edit[*settings](tx) = s
	return nil
}

func checkBroker(broker string) error {
	if strings.Contains(broker, "@") { // it is not repeated
		return errors.New("a broker is HOST:PORT; give a user and a password by `sasl MECHANISM user NAME password-file FILE`")
	}
	host, port, _ := net.SplitHostPort(broker)
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || host == "" || strings.ContainsAny(host, "/ \t") {
		return fmt.Errorf("%q is not a broker; expected HOST:PORT, as in kafka1:9092 or [2001:db8::9]:9092", broker)
	}
	return nil
}

// checkTopic has Kafka's own rule, which also makes a topic safe as the name of a directory.
func checkTopic(topic string) error {
	if topic == "." || topic == ".." || len(topic) > maxTopic || strings.ContainsFunc(topic, func(c rune) bool {
		return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && !strings.ContainsRune("._-", c)
	}) {
		return fmt.Errorf("%s cannot name a topic, which has up to %d ASCII letters, digits and . _ -", command.Quote(topic), maxTopic)
	}
	return nil
}

func needBrokers(c *control.Config) error {
	if control.Read[*settings](c).brokers == "" {
		return errors.New("there are no brokers; give `set kafka brokers HOST:PORT` first")
	}
	return nil
}

func turnOff(tx *control.Tx, _ *command.Args) error {
	*control.Edit[*settings](tx) = settings{}
	return nil
}

func setConfigTopic(tx *control.Tx, a *command.Args) error {
	topic := a.Text("topic")
	if err := cmp.Or(checkTopic(topic), needBrokers(tx.Config)); err != nil && topic != "" {
		return err
	}
	control.Edit[*settings](tx).configTopic = topic
	return nil
}
