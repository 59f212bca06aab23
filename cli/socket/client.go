package socket

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"

	"weft/cli/command"
	"weft/dataplane/control"
)

// Client talks to a daemon.
type Client struct {
	path string
	http http.Client
}

// NewClient returns a client for the socket at a path. It connects anew for each request, and so
// outlasts a restart of the daemon.
func NewClient(path string) *Client {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	}
	return &Client{path, http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}}
}

// Execute has the daemon run a script.
func (c *Client) Execute(ctx context.Context, script control.Script, out control.Output) error {
	query := url.Values{"name": {script.Name}, "dir": {script.Dir}}
	if out.JSON {
		query.Set("json", "")
	}
	return c.do(ctx, http.MethodPost, "/commands?"+query.Encode(), script.Text, func(response *http.Response) error {
		if _, err := io.Copy(out.Writer, answerReader{response.Body}); err != nil {
			return err
		}
		if message, _ := url.QueryUnescape(response.Trailer.Get(errorTrailer)); message != "" {
			return errors.New(message)
		}
		return nil
	})
}

// answerReader tells its errors from those of whatever the answer is written to.
type answerReader struct{ body io.Reader }

func (a answerReader) Read(p []byte) (int, error) {
	n, err := a.body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("the answer broke off: %w", err)
	}
	return n, err
}

// Suggest asks what can follow the words.
func (c *Client) Suggest(ctx context.Context, words []string) (suggestions []command.Suggestion, err error) {
	err = c.do(ctx, http.MethodGet, "/suggestions?"+url.Values{"word": words}.Encode(), nil, func(response *http.Response) error {
		return json.NewDecoder(response.Body).Decode(&suggestions)
	})
	return suggestions, err
}

// Commands lists the daemon's commands.
func (c *Client) Commands(ctx context.Context) (all []control.Listing, err error) {
	err = c.do(ctx, http.MethodGet, "/commands", nil, func(response *http.Response) error { return json.NewDecoder(response.Body).Decode(&all) })
	return all, err
}

func (c *Client) do(ctx context.Context, method, target string, body io.Reader, read func(*http.Response) error) error {
	request, err := http.NewRequestWithContext(ctx, method, "http://weft"+target, body)
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		if errors.Is(err, fs.ErrPermission) {
			return fmt.Errorf("%s is only for the daemon's user and its --group: %w", c.path, failure.Err)
		}
		return fmt.Errorf("no daemon answers at %s (%w); start one with `weft run`, or give --socket", c.path, failure.Err)
	} else if err != nil {
		return fmt.Errorf("the daemon did not answer: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		message, err := io.ReadAll(response.Body)
		return errors.Join(errors.New(strings.TrimSpace(string(message))), err)
	}
	return read(response)
}
