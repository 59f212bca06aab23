package socket

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"time"

	"weft/dataplane/control"
)

// maxScript is about ten million routes.
const maxScript = 1 << 29

// errorTrailer carries the error of a command that failed after it had begun to answer.
const errorTrailer = "Weft-Error"

// Serve takes commands until the context ends.
func (l *Listener) Serve(ctx context.Context, system *control.System, log *slog.Logger) error {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /commands", func(w http.ResponseWriter, r *http.Request) { execute(system, w, r) })
	mux.HandleFunc("GET /commands", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(system.Language().List()) // it fails only if the client has gone
	})
	mux.HandleFunc("GET /suggestions", func(w http.ResponseWriter, r *http.Request) { suggest(system, w, r) })
	mux.HandleFunc("POST /takeover", l.admitSuccessor)
	server := &http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: withPeer,
		ErrorLog:    slog.NewLogLogger(log.Handler(), slog.LevelError),
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func execute(system *control.System, w http.ResponseWriter, r *http.Request) {
	// All of it first: a client that stalls must not hold up other changes, nor have half its script run.
	text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxScript))
	if err != nil {
		http.Error(w, fmt.Sprintf("cannot read the script, which may have at most %d MiB: %v", maxScript>>20, err), http.StatusBadRequest)
		return
	}
	query, answer := r.URL.Query(), &answer{ResponseWriter: w}
	w.Header().Set("Trailer", errorTrailer)
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	script := control.Script{Name: query.Get("name"), Text: bytes.NewReader(text), Dir: query.Get("dir")}
	script.Who, _ = r.Context().Value(peerKey{}).(string)
	switch err := system.Execute(r.Context(), script, control.Output{Writer: answer, JSON: query.Has("json")}); {
	case err == nil:
	case answer.begun:
		w.Header().Set(errorTrailer, url.QueryEscape(fmt.Sprintf("%.1000v", err)))
	default:
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
	}
}

// answer sends each write at once, so that a ping is seen as it goes.
type answer struct {
	http.ResponseWriter
	begun bool
}

func (a *answer) Write(p []byte) (int, error) {
	a.begun = true
	n, err := a.ResponseWriter.Write(p)
	return n, errors.Join(err, http.NewResponseController(a.ResponseWriter).Flush())
}

func suggest(system *control.System, w http.ResponseWriter, r *http.Request) {
	suggestions, err := system.Suggest(r.Context(), r.URL.Query()["word"])
	if err != nil {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		return
	}
	_ = json.NewEncoder(w).Encode(suggestions) // it fails only if the client has gone
}
