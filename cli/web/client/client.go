// Package client gives commands to a weft daemon over its HTTP API.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"

	"weft/cli/command"
)

// ErrorTrailer carries the error of a command that failed after it had begun to answer.
const ErrorTrailer = "Weft-Error"

// Client talks to one daemon. It is safe for concurrent use.
type Client struct {
	url, token string
	http       http.Client
}

// Error is a daemon's refusal. Status is 200 if part of an answer came first.
type Error struct {
	Status  int
	Message string `json:"error"`
}

func (e *Error) Error() string { return command.Printable(e.Message) }

// New returns a client for the daemon at a URL such as http://localhost:8080, with the token in a
// file. With a nil TLS configuration it trusts the system's authorities.
func New(base, tokenFile string, trust *tls.Config) (*Client, error) {
	u, err := url.Parse(base)
	if err != nil {
		return nil, err
	}
	local := u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
	if u.Scheme != "https" && (u.Scheme != "http" || !local) {
		return nil, fmt.Errorf("a token goes only to https, or to http on this machine, and not to %s", u.Redacted())
	}
	token, err := os.ReadFile(tokenFile)
	if err != nil {
		return nil, err
	}
	return &Client{u.JoinPath("api/v1/commands").String(), strings.TrimSpace(string(token)), http.Client{
		Transport:     &http.Transport{TLSClientConfig: trust},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Run runs a script, whose changes are one transaction, and copies its JSON documents to out.
// Make lines with [command.Join] wherever a word is not your own.
func (c *Client) Run(ctx context.Context, script string, out io.Writer) error {
	return c.post(ctx, script, http.Header{}, out)
}

// RunAt is like [Client.Run], but fails with status 412 unless the configuration is at a revision.
func (c *Client) RunAt(ctx context.Context, revision int, script string, out io.Writer) error {
	return c.post(ctx, script, http.Header{"If-Match": {strconv.Quote(strconv.Itoa(revision))}}, out)
}

// Get runs one command, and decodes its result. Each word stays one word, whatever is in it.
func Get[T any](ctx context.Context, c *Client, words ...string) (result T, err error) {
	var document bytes.Buffer
	if err = c.Run(ctx, command.Join(words), &document); err == nil {
		err = json.Unmarshal(document.Bytes(), &result)
	}
	return result, err
}

func (c *Client) post(ctx context.Context, script string, header http.Header, out io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, strings.NewReader(script))
	if err != nil {
		return err
	}
	request.Header = header
	header.Set("Authorization", "Bearer "+c.token)
	header.Set("Content-Type", "text/plain; charset=utf-8")
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	failure := &Error{Status: response.StatusCode, Message: response.Status}
	if response.StatusCode != http.StatusOK {
		_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(failure) // a proxy's answer leaves the status as the message
		return failure
	}
	if _, err := io.Copy(out, response.Body); err != nil {
		return fmt.Errorf("the answer broke off: %w", err)
	}
	if failure.Message, _ = url.QueryUnescape(response.Trailer.Get(ErrorTrailer)); failure.Message != "" {
		return failure
	}
	return nil
}
