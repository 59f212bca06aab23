package memif_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes"
	"weft/vector"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(2 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func socketPath(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "memif") //nolint:usetesting // t.TempDir can be too long for a socket
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return filepath.Join(dir, "socket")
}

// router is a weft with real devices and threads. Every buffer must be home when its test ends.
type router struct {
	*control.System
	t *testing.T
}

// newRouter makes one whose interface, link, has these options and the address 10.0.0.host.
func newRouter(t *testing.T, workers int, path, options string, host int) router {
	t.Helper()
	pool, err := vector.NewPrivatePool(4096)
	must(t, err)
	system, err := control.NewSystem(nodes.Features(), dataplane.Options{Pool: pool, Workers: workers, Log: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() {
		for _, node := range system.Engine.Stats() {
			for _, edge := range node.Edges {
				if edge.Reason == "node panicked" && edge.Packets > 0 {
					t.Errorf("%+v panicked", node)
				}
			}
		}
		must(t, system.Close())
		for _, u := range pool.Usage() {
			if u.Free != u.Total {
				t.Errorf("%d of %d buffers of %d bytes came home", u.Free, u.Total, u.Size)
			}
		}
	})
	must(t, system.Engine.Start(nil), system.Configure(fmt.Sprintf(`create memif socket id 1 filename %s
		create interface memif socket-id 1 id 7 %s name link
		set interface mtu 9000 link
		set interface ip address link 10.0.0.%d/24
		set interface state link up`, path, options, host)))
	return router{system, t}
}

func (r router) run(commands string) (string, error) {
	var out strings.Builder
	err := r.Execute(context.Background(), control.Script{Text: strings.NewReader(commands)}, control.Output{Writer: &out, JSON: true})
	return out.String(), err
}

type linkRow struct {
	State, Mode string
	Missed      int `json:"rx_missed"`
}

func (r router) link() linkRow {
	r.t.Helper()
	var rows []linkRow
	out, err := r.run("show interface link")
	must(r.t, err, json.Unmarshal([]byte(out), &rows))
	return rows[0]
}

func (r router) await(state, mode string) {
	r.t.Helper()
	eventually(r.t, func() error {
		if link := r.link(); link.State != state || !strings.Contains(link.Mode, mode) {
			return fmt.Errorf("got %+v, want %s and %q", link, state, mode)
		}
		return nil
	})
}
