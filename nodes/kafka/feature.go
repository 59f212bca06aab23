// Package kafka sends the rows of streams, and changes of the configuration, to Kafka.
//
// A record waits in memory until the next flush, and then in its topic's spool (package spool) until
// the brokers have it. Only the daemon touches the spools. It hands their records to another process
// (package client), which alone touches the network. Workers have no part in any of it.
package kafka

import (
	"errors"

	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/kafka/client"
)

// Feature returns the feature. It must come before that of streams.
func Feature() control.Feature {
	return control.Feature{
		Name:      "Kafka",
		Settings:  &settings{},
		Build:     build,
		Revised:   revised,
		Processes: map[string]func() error{client.Name: client.Main},
		Exports:   []control.Export{{Name: "kafka", Command: "show kafka"}},
		Names:     map[string]func(*control.Call) []string{"topic": topicNames},
		Commands: []control.Command{{
			Syntax: "set kafka brokers <brokers:word> [tls] [ca <ca:file>] [cert <cert:file> key <key:file>] [server-name <server:word>] " +
				"[sasl (plain | scram-sha-256 | scram-sha-512) user <user:word> password-file <password:file>] " +
				"[spool <mebibytes:number>] [sender <sender:word>]",
			Help: "Name the brokers, as HOST:PORT with commas between, and how to reach them. Each topic may spool 1024 MiB, " +
				"and the sender is the host's name, unless given.",
			Change: setBrokers,
		}, {
			Syntax: "set kafka off",
			Help:   "Forget the brokers. What is spooled waits until there are some again.",
			Change: turnOff,
		}, {
			Syntax: "set kafka config (topic <topic:word> | off)",
			Help:   "Send the configuration to a topic, and then each change of it.",
			Change: setConfigTopic,
		}, {
			Syntax: "show kafka",
			Help:   "Show for each topic how delivery stands, what waits, what has been lost, and the last error.",
			Run:    show, Aloof: true,
		}, {
			Syntax: "clear kafka spool <topic:word>",
			Help:   "Throw away the records that wait for a topic. They count as lost.",
			Run:    clearSpool, Aloof: true,
		}},
	}
}

// mayConnect is true of a daemon, and of a replay that has been asked to.
func mayConnect(r *control.Running) bool {
	if control.Shared[control.Rehearsal](r) != nil {
		return false
	} else if offline := control.Shared[control.Offline](r); offline != nil {
		return offline.Connect && !offline.Check
	}
	return !iface.Faked(r)
}

func build(b *control.Build) error {
	config, previous := *control.Read[*settings](b.Config), control.Shared[service](b.Previous)
	if config.brokers == "" || !mayConnect(b.Running) {
		if closing := b.Closing; previous != nil {
			b.OnCommit(func() { previous.retire(closing) })
		}
		return nil
	} else if b.StateDir == "" {
		return errors.New("records for Kafka are spooled in the state directory; give `weft run` a --state-dir")
	}
	// Files that are amiss for a moment must not hold up changes that have nothing to do with them.
	if previous == nil || previous.settings().access != config.access {
		if _, err := config.read(); err != nil {
			return err
		}
	}
	s, succeeding := previous, control.Shared[control.Succession](b.Running) != nil
	if s == nil {
		var err error
		if s, err = newService(b); err != nil {
			return err
		}
		b.OnAbort(s.release)
	}
	control.Share(b, s)
	b.OnCommit(func() { s.configure(config, !succeeding) })
	return nil
}
