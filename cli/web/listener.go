// Package web is the daemon's HTTP server: metrics, health, the API and the page.
package web

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// Options are what `weft run` is told of HTTP.
type Options struct {
	Address               string
	Cert, Key             string // files, for TLS
	ReadToken, WriteToken string // files, made if they are missing
}

// Listener is a port that is ready to be served. Clients that come before that wait.
type Listener struct {
	Options
	tcp      *net.TCPListener
	loopback bool
	tls      *tls.Config // nil without it
}

// Listen checks the options, and opens the port. Token files that are not named are beside the
// control socket. A predecessor's open port is used instead, if it is the one asked for.
func Listen(o Options, controlSocket string, inherited *os.File) (*Listener, error) {
	address, err := parseAddress(o.Address)
	if err != nil {
		return nil, err
	}
	o.ReadToken, o.WriteToken = cmp.Or(o.ReadToken, controlSocket+".read-token"), cmp.Or(o.WriteToken, controlSocket+".write-token")
	for _, path := range []*string{&o.Cert, &o.Key, &o.ReadToken, &o.WriteToken} {
		if *path != "" { // a successor may run in another directory
			if *path, err = filepath.Abs(*path); err != nil {
				return nil, err
			}
		}
	}
	l := &Listener{Options: o, loopback: address.IP.IsLoopback()}
	if err := l.prepareTLS(); err != nil {
		return nil, err
	}
	if err := prepareTokens(o.ReadToken, o.WriteToken); err != nil {
		return nil, err
	}
	if l.tcp = adopt(inherited, address); l.tcp == nil {
		network := "tcp"
		if address.IP.To4() != nil { // or 0.0.0.0 would take IPv6 too
			network = "tcp4"
		}
		if l.tcp, err = net.ListenTCP(network, address); err != nil {
			return nil, fmt.Errorf("--http: %w", err)
		}
	}
	return l, nil
}

// parseAddress takes no host names, whose meaning DNS could change.
func parseAddress(text string) (*net.TCPAddr, error) {
	host, port, _ := net.SplitHostPort(text)
	switch host {
	case "localhost":
		host = "127.0.0.1"
	case "":
		host = "::"
	}
	address, err := netip.ParseAddrPort(net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("--http takes an address and a port, such as localhost:8080 or [2001:db8::1]:8443, not %q", text)
	}
	return net.TCPAddrFromAddrPort(address), nil
}

func adopt(inherited *os.File, wanted *net.TCPAddr) *net.TCPListener {
	if inherited == nil {
		return nil
	}
	l, err := net.FileListener(inherited)
	if err != nil {
		return nil
	}
	if has, ok := l.Addr().(*net.TCPAddr); ok && has.IP.Equal(wanted.IP) && (has.Port == wanted.Port || wanted.Port == 0) {
		return l.(*net.TCPListener)
	}
	_ = l.Close()
	return nil
}

func (l *Listener) prepareTLS() error {
	switch {
	case (l.Cert == "") != (l.Key == ""):
		return errors.New("give both --http-cert and --http-key, or neither")
	case l.Cert == "" && !l.loopback:
		return fmt.Errorf("other machines could reach %s, so it needs TLS: give --http-cert and --http-key, or listen on localhost", l.Address)
	case l.Cert == "":
		return nil
	}
	current, err := tls.LoadX509KeyPair(l.Cert, l.Key)
	if err != nil {
		return fmt.Errorf("--http-cert and --http-key: %w", err)
	}
	var mutex sync.Mutex
	loaded := time.Now()
	l.tls = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mutex.Lock()
		defer mutex.Unlock()
		if time.Since(loaded) > time.Second {
			loaded = time.Now()
			if renewed, err := tls.LoadX509KeyPair(l.Cert, l.Key); err == nil { // else it is halfway through a renewal
				current = renewed
			}
		}
		return new(current), nil
	}}
	return nil
}

// URL returns where the page is.
func (l *Listener) URL() string {
	if l.tls != nil {
		return "https://" + l.tcp.Addr().String()
	}
	return "http://" + l.tcp.Addr().String()
}

// FD returns the port's descriptor, which stays the listener's.
func (l *Listener) FD() (fd int, err error) {
	raw, err := l.tcp.SyscallConn()
	if err == nil {
		err = raw.Control(func(found uintptr) { fd = int(found) })
	}
	return fd, err
}

// Close stops listening.
func (l *Listener) Close() error { return l.tcp.Close() }
