package kafka

import (
	"fmt"
	"slices"
	"time"

	"weft/cli/command"
	"weft/dataplane/control"
)

type topicRow struct {
	Topic     string `json:"topic"         metric:"label"`
	State     string `json:"state"`
	Up        bool   `json:"up"            metric:"gauge"   table:"-" help:"Whether records are being delivered."`
	Waiting   uint64 `json:"waiting"       metric:"gauge"   help:"Records that have not been delivered yet."`
	Bytes     int64  `json:"spool_bytes"   metric:"gauge"   help:"Size of the spool."`
	Limit     int64  `json:"limit_bytes"   metric:"gauge"   table:"-" help:"Size past which records are lost."`
	Delivered uint64 `json:"delivered"     metric:"counter" help:"Records that the brokers have taken."`
	Lost      uint64 `json:"lost"          metric:"counter" help:"Records that had no room, were damaged or cleared, or that the brokers will never take."`
	PID       int    `json:"pid"`
	Restarts  uint64 `json:"restarts"      metric:"counter" help:"Times that the client's process has failed."`
	ErrorAt   string `json:"last_error_at"`
	Error     string `json:"last_error"`
}

func (s *service) row() (r topicRow) {
	session := s.link.session.Load()
	if r.Limit, r.Restarts = s.settings().limit(), s.link.restarts.Load(); session != nil {
		r.PID, r.Up = session.PID(), session.connected.Load()
	}
	switch {
	case r.Up:
		r.State = "up"
	case s.link.failure() != nil:
		r.State = "down"
	default:
		r.State = "starting"
	}
	r.setError(&s.link.trouble)
	return r
}

func (r *topicRow) setError(troubles ...*trouble) {
	if at, text := latest(troubles...); text != "" {
		r.ErrorAt, r.Error = at.UTC().Format(time.RFC3339), text
	}
}

func (t *topic) row() topicRow {
	r, stats := t.service.row(), t.stats()
	r.Topic, r.Waiting, r.Bytes, r.Delivered, r.Lost = t.name, stats.Waiting, stats.Bytes, t.delivered.Load(), t.losses()
	r.setError(&t.service.link.trouble, &t.delivery, &t.room, &t.disk)
	switch { // a failure that lasts says more than a later one that follows from it
	case t.disk.failure() != nil:
		r.State, r.Up = "cannot spool", false
		r.setError(&t.disk)
	case t.service.link.failure() != nil:
		r.setError(&t.service.link.trouble)
	case r.Up && r.Waiting > 0 && t.delivery.failure() != nil:
		r.State, r.Up = "refused", false
		r.setError(&t.delivery)
	}
	if t.room.failure() != nil {
		r.State += ", losing"
	}
	return r
}

func show(c *control.Call, _ *command.Args) (command.Result, error) {
	var rows []topicRow
	if s := running(c); s != nil {
		for _, t := range s.list() {
			rows = append(rows, t.row())
		}
		if len(rows) == 0 { // the brokers can be tried before anything is sent
			rows = append(rows, s.row())
		}
	}
	return command.Table(slices.Values(rows)), nil
}

// running returns the service, once it has been committed.
func running(c *control.Call) *service {
	if s := control.Shared[service](c.Running); s != nil && s.settings() != nil {
		return s
	}
	return nil
}

func topics(c *control.Call) []*topic {
	if s := running(c); s != nil {
		return s.list()
	}
	return nil
}

func topicNames(c *control.Call) (names []string) {
	for _, t := range topics(c) {
		names = append(names, t.name)
	}
	return names
}

func clearSpool(c *control.Call, a *command.Args) (command.Result, error) {
	for _, t := range topics(c) {
		if t.name == a.Text("topic") {
			err := t.clear()
			if session := t.service.link.session.Load(); session != nil {
				session.end() // it may hold a batch of them
			}
			return command.Done(), err
		}
	}
	return command.Result{}, fmt.Errorf("there is no spool for %s; see `show kafka`", command.Quote(a.Text("topic")))
}
