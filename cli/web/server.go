package web

import (
	"context"
	"crypto/tls"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/net/netutil"

	"weft/cli/metrics"
	"weft/dataplane/control"
)

//go:embed page
var embedded embed.FS

// What one client, however slow or greedy, can hold.
const (
	maxConnections = 256
	maxHeader      = 16 << 10
	headerPatience = 5 * time.Second
	bodyPatience   = time.Minute
	writePatience  = 15 * time.Second
	idlePatience   = 30 * time.Second
	// endPatience lets answers that are under way finish when the server stops.
	endPatience = 500 * time.Millisecond
)

var errLoading = errors.New("the configuration is still loading")

// Server serves one system. Until [Server.Configured], it answers only for health.
type Server struct {
	listener   *Listener
	system     *control.System
	http       *http.Server
	configured atomic.Bool
	refusals   *prometheus.CounterVec
	running    [writer + 1]atomic.Int32 // scripts, by role
	overview   overview
	cancel     context.CancelFunc
	port       net.Listener
	busy       sync.WaitGroup // accepting, and each connection
}

// NewServer makes a server, which does nothing until [Server.Start].
func NewServer(l *Listener, system *control.System, log *slog.Logger) *Server {
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{listener: l, system: system, cancel: cancel, refusals: prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "weft_http_refusals_total", Help: "HTTP requests that were turned away, by status.",
	}, []string{"status"})}
	scrape := metrics.Handler(system, log, s.refusals)
	page, _ := fs.Sub(embedded, "page") // the name is valid
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	mux.HandleFunc("GET /healthz", probe(system.Engine.Stuck))
	mux.HandleFunc("GET /readyz", probe(s.ready))
	mux.Handle("GET /metrics", s.require(guest, func(w http.ResponseWriter, r *http.Request, _ role) { scrape.ServeHTTP(w, r) }))
	mux.Handle("GET /api/v1/overview", s.require(guest, s.showOverview))
	mux.Handle("GET /api/v1/commands", s.require(reader, s.listCommands))
	mux.Handle("POST /api/v1/commands", s.require(reader, s.runScript))
	mux.Handle("GET /api/v1/show/", s.require(reader, s.show))
	s.http = &http.Server{
		Handler: s.guard(mux), MaxHeaderBytes: maxHeader,
		ReadHeaderTimeout: headerPatience, ReadTimeout: bodyPatience, WriteTimeout: writePatience, IdleTimeout: idlePatience,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				s.busy.Add(1)
			case http.StateClosed:
				s.busy.Done()
			}
		},
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug), // any stranger can fail a handshake
	}
	if s.port = netutil.LimitListener(l.tcp, maxConnections); l.tls != nil {
		s.port = tls.NewListener(s.port, l.tls)
	}
	return s
}

// Start serves in the background. It speaks HTTP/1.1 only, so that the limit on connections is one on requests too.
func (s *Server) Start(log *slog.Logger) {
	s.busy.Go(func() {
		if err := s.http.Serve(s.port); !errors.Is(err, net.ErrClosed) && !errors.Is(err, http.ErrServerClosed) {
			log.Error("HTTP is no longer served", "cause", err)
		}
	})
	log.Info("serving HTTP", "url", s.listener.URL(), "read_token_file", s.listener.ReadToken, "write_token_file", s.listener.WriteToken)
}

// Configured says that the system has its configuration and its state.
func (s *Server) Configured() { s.configured.Store(true) }

// Stop closes the port and every connection. [http.Server.Shutdown] would drop a request that has
// been accepted but not yet read, which a takeover must not.
func (s *Server) Stop() {
	_ = s.port.Close() // it may be closed already
	s.http.SetKeepAlivesEnabled(false)
	done := make(chan struct{})
	go func() {
		s.busy.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(endPatience):
	}
	_ = s.http.Close()
	s.cancel()
}

func (s *Server) ready() error {
	if !s.configured.Load() {
		return errLoading
	} else if names := s.system.Engine.TakenOut(); len(names) > 0 {
		return fmt.Errorf("taken out for panicking: %s", strings.Join(names, ", "))
	}
	return s.system.Engine.Stuck()
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
