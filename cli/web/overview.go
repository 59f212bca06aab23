package web

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"os"
	"sync"
	"time"

	"weft/cli/command"
)

// freshFor is how long one reading serves every page, so that many cost the workers no more than one.
const freshFor = 400 * time.Millisecond

// reading is the counters that the page draws. It holds nothing of any packet.
type reading struct {
	Time     time.Time `json:"time"`
	Host     string    `json:"host"`
	Process  int       `json:"process"`
	Workers  int       `json:"workers"`
	Revision int       `json:"revision"`
	Role     string    `json:"role"`
	Problem  string    `json:"problem,omitempty"`
	// Tables has each command's JSON, under the words after show.
	Tables map[string]json.RawMessage `json:"tables"`
}

type overview struct {
	sync.Mutex
	last reading
}

func (s *Server) showOverview(w http.ResponseWriter, _ *http.Request, has role) {
	if err := s.system.Engine.Stuck(); err != nil {
		reply(w, http.StatusServiceUnavailable, failure{err.Error()})
		return
	}
	s.overview.Lock()
	if last := &s.overview.last; time.Since(last.Time) > freshFor || last.Revision != s.system.Latest().Number {
		*last = s.read()
	}
	r := s.overview.last
	s.overview.Unlock()
	r.Role = has.String()
	reply(w, http.StatusOK, r)
}

func (s *Server) read() reading {
	r := reading{Time: time.Now(), Process: os.Getpid(), Workers: s.system.Engine.Workers(), Revision: s.system.Latest().Number, Tables: map[string]json.RawMessage{}}
	r.Host, _ = os.Hostname() // it is only a title
	if err := s.ready(); err != nil {
		r.Problem = err.Error()
	} else if err := s.system.Unconfirmed(); err != nil {
		r.Problem = err.Error()
	}
	for _, table := range []string{"packets", "graph", "interface", "conntrack", "buffers"} {
		var document bytes.Buffer
		// A build may lack the feature.
		if s.system.Look(context.Background(), "show "+table, func(result command.Result) error { return result.JSON(&document) }) == nil {
			r.Tables[table] = document.Bytes()
		}
	}
	return r
}
