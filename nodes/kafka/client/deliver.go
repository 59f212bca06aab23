package client

import (
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"weft/nodes/kafka/spool"
)

const retryAfter = time.Second

func (s *sender) deliver(b Batch) {
	refused, why := s.produce(b.Topic, slices.Collect(b.Frames.All()))
	s.report(Report{Topic: b.Topic, Done: true, Refused: refused}, why)
}

// produce returns once the brokers have every record that they will ever take.
func (s *sender) produce(topic string, records []spool.Record) (refused int, why error) {
	for {
		var err error
		switch records, err = s.try(topic, records); {
		case err == nil:
			return 0, nil
		case !blamesRecords(err):
			s.report(Report{Topic: topic}, err)
			time.Sleep(retryAfter)
		case len(records) == 1:
			return 1, err
		default: // one bad record fails its neighbours, and good ones may be too large together
			first, whyFirst := s.produce(topic, records[:len(records)/2])
			second, whySecond := s.produce(topic, records[len(records)/2:])
			if whyFirst == nil {
				whyFirst = whySecond
			}
			return first + second, whyFirst
		}
	}
}

// try returns the records that have failed, in order, and the first one's error.
func (s *sender) try(topic string, records []spool.Record) (failed []spool.Record, first error) {
	outcomes, left := make([]error, len(records)), make(chan struct{}, len(records))
	for i, r := range records {
		id := kgo.RecordHeader{Key: "id", Value: hex.AppendEncode(nil, r.ID[:])}
		message := &kgo.Record{Topic: topic, Key: r.Key, Value: r.Value, Headers: []kgo.RecordHeader{id}}
		s.kafka.Produce(context.Background(), message, func(_ *kgo.Record, err error) {
			outcomes[i] = err
			left <- struct{}{}
		})
	}
	for range records {
		<-left
	}
	for i, err := range outcomes {
		if err != nil {
			if failed = append(failed, records[i]); first == nil {
				first = err
			}
		}
	}
	if errors.Is(first, kerr.UnknownTopicID) { // it has been deleted, and one of its name is another topic
		s.kafka.PurgeTopicsFromProducing(topic)
	}
	return failed, first
}

func blamesRecords(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) || errors.Is(err, kerr.InvalidRecord)
}
