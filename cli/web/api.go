package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"weft/cli/command"
	"weft/cli/web/client"
	"weft/dataplane/control"
)

const (
	maxScript, maxReadScript = 64 << 20, 64 << 10
	maxScripts               = 8 // at once, for each role
)

func (s *Server) listCommands(w http.ResponseWriter, _ *http.Request, _ role) {
	reply(w, http.StatusOK, s.system.Language().List())
}

// show takes each part of the path as one word. As a GET, it only looks, whatever the token.
func (s *Server) show(w http.ResponseWriter, r *http.Request, _ role) {
	words := strings.Split(strings.TrimSuffix(strings.TrimPrefix(r.URL.EscapedPath(), "/api/v1/"), "/"), "/")
	for i := range words {
		words[i], _ = url.PathUnescape(words[i]) // the server has parsed it
	}
	s.execute(w, r, reader, strings.NewReader(command.Join(words)))
}

func (s *Server) runScript(w http.ResponseWriter, r *http.Request, has role) {
	limit := int64(maxReadScript)
	if has == writer {
		limit = maxScript
	}
	s.execute(w, r, has, http.MaxBytesReader(w, r.Body, limit))
}

func (s *Server) execute(w http.ResponseWriter, r *http.Request, has role, body io.Reader) {
	defer s.running[has].Add(-1)
	if s.running[has].Add(1) > maxScripts {
		w.Header().Set("Retry-After", "1")
		s.refuse(w, http.StatusTooManyRequests, fmt.Sprintf("%d scripts are running with this token already", maxScripts))
		return
	}
	script, err := readScript(r, body)
	out := &answer{ResponseWriter: w}
	out.extend()
	if tooLong, ok := errors.AsType[*http.MaxBytesError](err); ok {
		s.refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("with this token a script may have at most %d KiB", tooLong.Limit>>10))
		return
	} else if err != nil {
		s.refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	script.ReadOnly = has != writer
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Trailer", client.ErrorTrailer)
	err = s.system.Execute(r.Context(), script, control.Output{Writer: out, JSON: true})
	switch out.extend(); {
	case err == nil:
	case out.begun: // it is too late for a status, and not every client sees trailers
		fmt.Fprintln(w)
		_ = json.NewEncoder(w).Encode(failure{err.Error()})
		w.Header().Set(client.ErrorTrailer, url.QueryEscape(fmt.Sprintf("%.1000v", err)))
	case errors.Is(err, control.ErrReadOnly):
		s.refuse(w, http.StatusForbidden, err.Error())
	case errors.Is(err, control.ErrStale):
		reply(w, http.StatusPreconditionFailed, failure{err.Error()})
	default:
		reply(w, http.StatusUnprocessableEntity, failure{err.Error()})
	}
}

// readScript reads all of it first: a client that stalls must not hold up other changes, nor have half its script run.
func readScript(r *http.Request, body io.Reader) (control.Script, error) {
	text, err := io.ReadAll(body)
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	script := control.Script{Text: bytes.NewReader(text), Who: "http " + host}
	if bytes.ContainsAny(bytes.TrimSpace(text), "\r\n") {
		script.Name = "request"
	}
	if match := r.Header.Get("If-Match"); match != "" && err == nil {
		revision, err := strconv.Atoi(strings.Trim(match, `"`))
		if err != nil {
			return script, errors.New("the header If-Match takes the number of a revision")
		}
		script.Revision = &revision
	}
	return script, err
}

// answer sends each write at once. A command may take as long as it likes, but a client may not.
type answer struct {
	http.ResponseWriter
	begun bool
}

func (a *answer) extend() {
	_ = http.NewResponseController(a.ResponseWriter).SetWriteDeadline(time.Now().Add(writePatience)) // if it has closed, the write fails
}

func (a *answer) Write(p []byte) (int, error) {
	a.begun = true
	a.extend()
	n, err := a.ResponseWriter.Write(p)
	return n, errors.Join(err, http.NewResponseController(a.ResponseWriter).Flush())
}
