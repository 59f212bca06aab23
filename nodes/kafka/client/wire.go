// Package client is the process that speaks to Kafka, and the daemon's end of the pipes to it.
//
// The daemon sends an [Access], and then batches, at most one of each topic at a time. The process
// opens no file of weft's, keeps nothing, and ends when its input does.
package client

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"weft/nodes/kafka/spool"
)

// Name is that of the process, among those of all features.
const Name = "kafka"

// The mechanisms of SASL.
const Plain, Scram256, Scram512 = "plain", "scram-sha-256", "scram-sha-512"

// Access is all that it takes to reach the brokers, secrets included.
type Access struct {
	Brokers string // with commas between
	TLS     bool
	// ServerName replaces each broker's own. CA, Cert and Key are in PEM. All may be empty.
	ServerName, CA, Cert, Key string
	Mechanism, User, Password string
}

// TLSConfig returns nil if there is to be no TLS.
func (a *Access) TLSConfig() (*tls.Config, error) {
	if !a.TLS {
		return nil, nil
	}
	config := &tls.Config{ServerName: a.ServerName, MinVersion: tls.VersionTLS12}
	if a.CA != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(a.CA)) {
			return nil, errors.New("the ca file has no certificate in PEM form")
		}
	}
	if a.Cert != "" {
		pair, err := tls.X509KeyPair([]byte(a.Cert), []byte(a.Key))
		if err != nil {
			return nil, fmt.Errorf("the cert and key files are not a pair in PEM form: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// Batch is records for a topic.
type Batch struct {
	Topic  string
	Frames spool.Frames
}

// Report is news of a topic's batch or, without a topic, of the connection.
type Report struct {
	Topic string
	// Error is empty if all is well. Unless Done is set, the process keeps trying.
	Error string
	// Done says that the brokers have the batch, but for so many records that they will never take.
	Done    bool
	Refused int
}
