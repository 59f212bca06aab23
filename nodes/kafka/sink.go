package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/kafka/spool"
	"weft/nodes/stream"
	"weft/nodes/stream/row"
)

// replayPatience is how long a replay waits for brokers that take nothing.
const replayPatience = 15 * time.Second

// StreamExtensions implements [stream.Extender].
func (*settings) StreamExtensions() *stream.Extensions {
	return &stream.Extensions{Sinks: []stream.SinkKind{{
		Syntax: "kafka <topic:word>", Help: "Send each row to a Kafka topic, as JSON, at least once.", Parse: parseSink,
	}}}
}

func parseSink(tx *control.Tx, from stream.Info, a *command.Args) (stream.SinkSpec, error) {
	topic := a.Text("topic")
	open := func(b *control.Build) (stream.Sink, error) {
		k := &sink{from: from, service: control.Shared[service](b.Running)}
		if _, err := k.Follow(b); err != nil {
			return nil, err
		} else if k.service == nil {
			b.Log.Warn("a replay opens no connection, so rows do not go to Kafka; give --connect", "stream", from.Name)
			return nil, nil
		}
		k.service.users++
		b.OnCommit(func() { k.topic = k.service.topic(topic) })
		return k, nil
	}
	return stream.SinkSpec{Words: []string{"kafka", topic}, Open: open}, cmp.Or(checkTopic(topic), needBrokers(tx.Config))
}

type sink struct {
	from    stream.Info
	service *service
	topic   *topic
	record  spool.Record
	unsent  int   // bytes, since the last flush
	failure error // that has made a replay give up
}

// Follow implements [stream.Follower].
func (k *sink) Follow(b *control.Build) (func(), error) {
	if needBrokers(b.Config) != nil {
		return nil, errors.New("it sends to Kafka, and so needs brokers")
	}
	return nil, nil
}

func (k *sink) Take(r *row.Row) {
	if k.unsent == 0 {
		k.record.Key = k.service.key(k.from.Name)
	}
	k.record.ID, k.record.Value = r.ID, k.from.Schema.AppendJSON(k.record.Value[:0], r)
	k.topic.add(&k.record)
	if k.unsent += k.record.Size(); k.service.replaying && k.unsent > batchBytes {
		_ = k.Flush() // it will fail again
	}
}

// Flush, in a replay, waits for the brokers, since a replay drops nothing for lack of room.
func (k *sink) Flush() error {
	k.unsent = 0
	err := k.topic.flush()
	if k.service.replaying && k.failure == nil {
		k.failure = cmp.Or(err, k.topic.await())
	}
	return cmp.Or(k.failure, err)
}

func (k *sink) Close() error {
	k.service.release()
	return nil
}

// await returns once all has been delivered, or nothing has been for long.
func (t *topic) await() error {
	waiting, since := t.stats().Waiting, time.Now()
	for ; waiting > 0 && time.Since(since) < replayPatience; time.Sleep(time.Millisecond) {
		if now := t.stats().Waiting; now < waiting {
			waiting, since = now, time.Now()
		}
	}
	if row := t.row(); row.Waiting+row.Lost > 0 {
		return fmt.Errorf("records have not reached %s: %s", t.name, cmp.Or(row.Error, "`show kafka` counts them"))
	}
	return nil
}
