package web

import (
	"encoding/json"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// role is what a client may do. Each includes those before it.
type role int

const (
	stranger role = iota // health, and the page's own files
	guest                // counters: any local program without a token
	reader
	writer
)

func (r role) String() string { return [...]string{"none", "guest", "read", "write"}[r] }

// policy lets the page load only its own files, and makes the browser refuse text as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// guard is before every handler.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": policy, "X-Frame-Options": "DENY", "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin",
			"Cross-Origin-Resource-Policy": "same-origin", "Cross-Origin-Opener-Policy": "same-origin", "Cache-Control": "no-store",
		} {
			w.Header().Set(name, value)
		}
		switch {
		case r.TLS == nil && !namesLoopback(r.Host): // a site may have pointed its own name at us
			s.refuse(w, http.StatusForbidden, "without TLS, the host must be localhost or a loopback address")
		case fromOtherSite(r) && (r.Method != http.MethodGet || r.URL.Path != "/"): // a link to the page is harmless
			s.refuse(w, http.StatusForbidden, "pages of other sites may not use this server")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func namesLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return strings.EqualFold(name, "localhost") || net.ParseIP(name).IsLoopback()
}

func fromOtherSite(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site != "same-origin" && site != "none"
	}
	origin, err := url.Parse(r.Header.Get("Origin"))
	return err != nil || r.Header.Get("Origin") != "" && !strings.EqualFold(origin.Host, r.Host)
}

func (s *Server) roleOf(r *http.Request) role {
	authorization := r.Header.Get("Authorization")
	scheme, token, _ := strings.Cut(authorization, " ")
	proxied := r.Header.Get("Forwarded")+r.Header.Get("X-Forwarded-For")+r.Header.Get("X-Real-Ip") != ""
	switch {
	case authorization == "" && s.listener.loopback && namesLoopback(r.Host) && !proxied:
		return guest
	case !strings.EqualFold(scheme, "Bearer"):
		return stranger
	case holds(s.listener.ReadToken, token): // first, in case the files have come to be the same
		return reader
	case holds(s.listener.WriteToken, token):
		return writer
	}
	return stranger
}

// require admits clients of a role or a higher one, once the daemon has its configuration.
func (s *Server) require(least role, handle func(http.ResponseWriter, *http.Request, role)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch has := s.roleOf(r); {
		case has < least:
			w.Header().Set("WWW-Authenticate", `Bearer realm="weft"`)
			s.refuse(w, http.StatusUnauthorized, "this needs a valid token, as the header `Authorization: Bearer TOKEN`")
		case !s.configured.Load():
			s.refuse(w, http.StatusServiceUnavailable, errLoading.Error())
		default:
			handle(w, r, has)
		}
	}
}

// refuse counts, and does not log: strangers must not be able to fill a disk.
func (s *Server) refuse(w http.ResponseWriter, status int, why string) {
	s.refusals.WithLabelValues(strconv.Itoa(status)).Inc()
	reply(w, status, failure{why})
}

type failure struct {
	Error string `json:"error"`
}

func reply[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // it fails only if the client has gone
}
