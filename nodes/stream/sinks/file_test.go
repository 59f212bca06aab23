package sinks

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"weft/nodes/stream"
	"weft/nodes/stream/row"
)

const header, first, second = "name,revision,incomplete\n", "\"a\nb\",0,false\n", "\"c\nd\",0,false\n"

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// stalled returns a sink that has had two rows, and room for only so many bytes.
func stalled(t *testing.T, room int) *file {
	t.Helper()
	f := &file{format: commaSeparated(stream.Info{Schema: row.Schema{{Name: "name", Type: row.Text}}}), path: filepath.Join(t.TempDir(), "s.csv")}
	out, err := os.OpenFile(f.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	var limit unix.Rlimit
	must(t, err, unix.Getrlimit(unix.RLIMIT_FSIZE, &limit))
	f.out = out
	for _, text := range []string{"a\nb", "c\nd"} {
		f.Take(&row.Row{Values: []row.Value{{Text: text}}})
	}
	must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(room), Max: limit.Max}))
	once, twice := f.Flush(), f.Flush()
	if must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &limit)); once == nil || twice == nil {
		t.Fatalf("%d bytes were enough", room)
	}
	return f
}

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s has %q, want %q; %v", path, got, want, err)
	}
}

// delegated runs a test in a process of its own, since the limit on files would also hit those of `go test`.
func delegated(t *testing.T) bool {
	t.Helper()
	if os.Getenv("SINKS_TEST_ALONE") != "" {
		return false
	}
	alone := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	alone.Env = append(os.Environ(), "SINKS_TEST_ALONE=1")
	if out, err := alone.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	return true
}

func TestAFullDiskTearsNoRowHoweverRoomIsMade(t *testing.T) {
	if delegated(t) {
		return
	}
	for room := range len(header + first + second) {
		kept, rest := "", header+first+second
		if room >= len(header+first) {
			kept, rest = header+first, header+second
		} else if room >= len(header) {
			kept = header
		}
		f := stalled(t, room)
		must(t, f.Close())
		wantFile(t, f.path, header+first+second)

		f = stalled(t, room)
		must(t, os.Rename(f.path, f.path+".1"), f.Close())
		wantFile(t, f.path+".1", kept)
		wantFile(t, f.path, rest)

		f = stalled(t, room)
		must(t, os.Truncate(f.path, 0), f.Close())
		wantFile(t, f.path, rest)
	}
}

func TestAnotherFileInItsPlaceIsLeftAlone(t *testing.T) {
	if delegated(t) {
		return
	}
	f := stalled(t, 0)
	must(t, os.Remove(f.path), os.WriteFile(f.path, []byte("mine\n"), 0o600))
	big := &row.Row{Values: []row.Value{{Text: strings.Repeat("x", backlogBytes/4)}}}
	for range 6 {
		f.Take(big)
	}
	if err := f.Close(); err == nil || !strings.Contains(err.Error(), "other columns") || f.Lost() != 2 {
		t.Errorf("%d rows were lost: %v", f.Lost(), err)
	}
	wantFile(t, f.path, "mine\n")
}
