package client

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

const (
	// The brokers are asked this often whether they are there, and have this long to say so.
	probeEvery, probePatience = 2 * time.Second, 10 * time.Second
	// deliveryPatience is how long franz-go tries a record before it says what is wrong.
	deliveryPatience = 20 * time.Second
)

// Main is the process.
func Main() error {
	if os.Getenv(childMark) == "" {
		return errors.New("a daemon starts this process itself, after `set kafka brokers`")
	} else if err := confine(); err != nil {
		return err
	}
	in := gob.NewDecoder(os.Stdin)
	var access Access
	if err := in.Decode(&access); err != nil {
		return err
	}
	kafka, err := connect(&access)
	if err != nil {
		return err
	}
	s := &sender{kafka: kafka, out: gob.NewEncoder(os.Stdout)}
	go s.probe()
	for { // nothing here waits, so that the daemon's end is seen at once
		var b Batch
		if err := in.Decode(&b); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		go s.deliver(b)
	}
}

func connect(a *Access) (*kgo.Client, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(strings.Split(a.Brokers, ",")...), kgo.ClientID("weft"), kgo.DisableClientMetrics(),
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerLinger(time.Millisecond), kgo.MetadataMinAge(time.Second),
		kgo.AllowAutoTopicCreation(), // it is for the brokers to allow
		kgo.RecordDeliveryTimeout(deliveryPatience), kgo.AllowIdempotentProduceCancellation(),
		kgo.MaxBufferedRecords(1 << 30), // the daemon sets the bound, so that no topic waits for another
	}
	if config, err := a.TLSConfig(); err != nil {
		return nil, err
	} else if config != nil {
		options = append(options, kgo.DialTLSConfig(config))
	}
	switch secret := (scram.Auth{User: a.User, Pass: a.Password}); a.Mechanism {
	case Plain:
		options = append(options, kgo.SASL(plain.Auth{User: a.User, Pass: a.Password}.AsMechanism()))
	case Scram256:
		options = append(options, kgo.SASL(secret.AsSha256Mechanism()))
	case Scram512:
		options = append(options, kgo.SASL(secret.AsSha512Mechanism()))
	}
	return kgo.NewClient(options...)
}

type sender struct {
	kafka *kgo.Client
	mu    sync.Mutex
	out   *gob.Encoder
}

func (s *sender) report(r Report, err error) {
	if err != nil {
		r.Error = fmt.Sprintf("%.500s", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.out.Encode(r) // if the daemon has gone, the input ends too
}

// probe reports on the connection, which also shows that the process is alive.
func (s *sender) probe() {
	for ; ; time.Sleep(probeEvery) {
		ctx, cancel := context.WithTimeout(context.Background(), probePatience)
		err := s.kafka.Ping(ctx)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("no broker has answered in %v", probePatience)
		} else if errors.Is(err, io.EOF) {
			err = fmt.Errorf("the broker hung up, as it may if it is stopping, or wants TLS, SASL or another password: %w", err)
		}
		s.report(Report{}, err)
	}
}
