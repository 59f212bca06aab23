package journal

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"weft/dataplane"
	"weft/vector"
)

var (
	epoch   = time.Unix(1_700_000_000, 0)
	outside = netip.MustParseAddr("192.0.2.8")
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newEngine(t *testing.T) *dataplane.Engine {
	t.Helper()
	pool, err := vector.NewPrivatePool(2048)
	must(t, err)
	engine, err := dataplane.New(dataplane.Options{Pool: pool})
	must(t, err)
	t.Cleanup(engine.Close)
	return engine
}

// run is one run of weft, with the log open.
type run struct {
	*Journal
	t   *testing.T
	dir string
}

func open(t *testing.T, dir string) *run {
	t.Helper()
	j, err := Open(dir, newEngine(t), slog.New(slog.DiscardHandler))
	must(t, err)
	return &run{j, t, dir}
}

func after(seconds int) time.Time { return epoch.Add(time.Duration(seconds) * time.Second) }

func (r *run) push(record Record) Record {
	r.t.Helper()
	if !r.Push(0, record) {
		r.t.Fatal("the backlog is full")
	}
	must(r.t, r.Drain())
	return record
}

// give gives host 10.0.0.n a hundred ports.
func (r *run) give(n uint32, first uint16, second int) Record {
	r.t.Helper()
	return r.push(Record{Start: after(second).UnixNano(), Subscriber: 10<<24 | n, Address: vector.Number4(outside), First: first, Last: first + 99})
}

func (r *run) takeBack(record Record, second int) {
	r.t.Helper()
	record.End = after(second).UnixNano()
	r.push(record)
}

// kill leaves the files as they are.
func (r *run) kill() {
	r.t.Helper()
	must(r.t, r.Feed.Close())
	must(r.t, r.writer.lock.Close())
}

func files(t *testing.T, dir string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, folder, "*"))
	must(t, err)
	return paths
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

// wantOwner checks an answer, which is "nobody", a subscriber, one followed by "?" if interrupted, or part of an error.
func wantOwner(t *testing.T, dir string, port uint16, at time.Time, want string) {
	t.Helper()
	got := "nobody"
	switch e, err := Find(t.Context(), dir, netip.AddrPortFrom(outside, port), at); {
	case err != nil && strings.Contains(err.Error(), want):
		return
	case err != nil:
		got = err.Error()
	case e != nil && e.Interrupted:
		got = e.Subscriber.String() + "?"
	case e != nil:
		got = e.Subscriber.String()
	}
	if got != want {
		t.Errorf("port %d at %v: got %s, want %s", port, at.Sub(epoch), got, want)
	}
}

func TestOneLineForEachBlock(t *testing.T) {
	r := open(t, t.TempDir())
	defer r.Close()
	first := r.give(5, 2000, 0)
	r.give(6, 3000, 1)
	r.takeBack(first, 500)
	header, lines, _ := strings.Cut(string(read(t, files(t, r.dir)[0])), "\n")
	const want = `{"start":"2023-11-14T22:13:20.000Z","end":"2023-11-14T22:21:40.000Z","subscriber":"10.0.0.5","address":"192.0.2.8","first_port":2000,"last_port":2099}
{"start":"2023-11-14T22:13:21.000Z","end":null                      ,"subscriber":"10.0.0.6","address":"192.0.2.8","first_port":3000,"last_port":3099}
`
	if lines != want || !strings.HasPrefix(header, `{"format":"weft port blocks","version":2,"run":"`) {
		t.Errorf("the log is\n%s\n%s", header, lines)
	}
}

func TestFindAtTheEdges(t *testing.T) {
	r := open(t, t.TempDir())
	defer r.Close()
	r.takeBack(r.give(5, 2000, 10), 200)
	r.takeBack(r.give(6, 2000, 200), 400)
	r.give(7, 2000, 10_000)
	for second, want := range map[int]string{9: "nobody", 10: "10.0.0.5", 199: "10.0.0.5", 200: "10.0.0.6", 400: "nobody", 1e6: "10.0.0.7"} {
		wantOwner(t, r.dir, 2000, after(second), want)
		wantOwner(t, r.dir, 2099, after(second), want)
		wantOwner(t, r.dir, 1999, after(second), "nobody")
		wantOwner(t, r.dir, 2100, after(second), "nobody")
	}
	wantOwner(t, t.TempDir(), 2000, epoch, "is missing")
}

func TestEachDayHasAFile(t *testing.T) {
	const day = 24 * 3600
	r := open(t, t.TempDir())
	defer r.Close()
	long, lost := r.give(5, 2000, 0), r.give(6, 3000, day)
	r.give(7, 4000, 2*day)
	paths := files(t, r.dir)
	if len(paths) != 3 {
		t.Fatalf("the files are %v", paths)
	}
	r.takeBack(long, 3*day)
	wantOwner(t, r.dir, 2000, after(3*day-1), "10.0.0.5")
	wantOwner(t, r.dir, 2000, after(3*day), "nobody")

	must(t, os.Remove(paths[1]))
	must(t, os.Remove(paths[2]))
	r.takeBack(lost, 3*day)
	r.give(8, 5000, 2*day)
	wantOwner(t, r.dir, 5000, after(2*day), "10.0.0.8")
}

func TestAKilledRunsBlocksEndWhenTheNextBegins(t *testing.T) {
	r := open(t, t.TempDir())
	r.takeBack(r.give(5, 2000, 0), 200)
	r.give(6, 3000, 0)
	r.kill()
	defer open(t, r.dir).Close()
	wantOwner(t, r.dir, 2000, after(100), "10.0.0.5")
	wantOwner(t, r.dir, 3000, after(100), "10.0.0.6?")
	wantOwner(t, r.dir, 3000, time.Now().Add(time.Hour), "nobody")
}

func TestARunAfterTheClockHasGoneBack(t *testing.T) {
	r := open(t, t.TempDir())
	r.give(5, 2000, 0)
	r.kill()
	must(t, os.Rename(files(t, r.dir)[0], filepath.Join(r.dir, folder, "29990101T000000.000000000Z.jsonl")))
	r = open(t, r.dir)
	defer r.Close()
	r.give(6, 2000, 100)
	wantOwner(t, r.dir, 2000, after(50), "10.0.0.5?")
	wantOwner(t, r.dir, 2000, after(150), "10.0.0.6")
}

func TestOnlyOneWeftWrites(t *testing.T) {
	r := open(t, t.TempDir())
	if _, err := Open(r.dir, newEngine(t), slog.Default()); err == nil || !strings.Contains(err.Error(), "another weft") {
		t.Errorf("opening it twice gave %v", err)
	}
	r.Close()
	open(t, r.dir).Close()
}

// twoRuns logs a block of host 5, and in the next run blocks of 6, 7 and 8. It returns that run's file.
func twoRuns(t *testing.T) (dir, path string, data []byte) {
	t.Helper()
	r := open(t, t.TempDir())
	r.takeBack(r.give(5, 5000, 0), 200)
	r.Close()
	r = open(t, r.dir)
	for n := range uint16(3) {
		r.takeBack(r.give(uint32(6+n), 6000+1000*n, 300), 500)
	}
	r.Close()
	path = files(t, r.dir)[1]
	return r.dir, path, read(t, path)
}

func TestALogCutAnywhere(t *testing.T) {
	dir, path, data := twoRuns(t)
	for length := range data {
		must(t, os.WriteFile(path, data[:length], 0o600))
		wantOwner(t, dir, 5000, after(100), "10.0.0.5")
		for n := range 3 {
			want := "nobody"
			if bytes.Count(data[:length], []byte("\n")) > n+1 {
				want = fmt.Sprint("10.0.0.", 6+n)
			}
			wantOwner(t, dir, uint16(6000+1000*n), after(400), want)
		}
	}
}

// After a power cut, what had not reached the disk reads as zeros.
func TestAHoleHidesOnlyItsOwnLines(t *testing.T) {
	dir, path, data := twoRuns(t)
	lines := bytes.SplitAfter(data, []byte("\n"))
	for _, zeros := range []int{20, len(lines[1]), 1 << 20} {
		for lost := range 4 {
			holed := bytes.Replace(data, lines[lost], make([]byte, zeros), 1)
			must(t, os.WriteFile(path, holed, 0o600))
			wantOwner(t, dir, 5000, after(100), "10.0.0.5")
			for n := range 3 {
				want := fmt.Sprint("10.0.0.", 6+n)
				if lost == n+1 {
					want = "is damaged" // which is not the same as nobody
				}
				wantOwner(t, dir, uint16(6000+1000*n), after(400), want)
			}
		}
	}
}

func TestATornEndCountsAsUnwritten(t *testing.T) {
	dir, path, data := twoRuns(t)
	at := bytes.IndexByte(data, '\n') + 1 + endAt
	null := fmt.Appendf(nil, "%-*s", endWidth, "null")
	for split := 1; split < endWidth; split++ {
		for _, part := range [][2]int{{0, split}, {split, endWidth}} {
			torn := bytes.Clone(data)
			copy(torn[at+part[0]:], null[part[0]:part[1]])
			must(t, os.WriteFile(path, torn, 0o600))
			wantOwner(t, dir, 6000, after(400), "10.0.0.6?")
			wantOwner(t, dir, 7000, after(400), "10.0.0.7")
		}
	}
}

func TestAnotherVersionIsNotRead(t *testing.T) {
	dir, path, data := twoRuns(t)
	must(t, os.WriteFile(path, bytes.Replace(data, []byte(`"version":2`), []byte(`"version":3`), 1), 0o600))
	wantOwner(t, dir, 6000, after(400), "not a log of port blocks of a version up to 2")
}

func TestRecordsWaitWhileTheLogCannotBeWritten(t *testing.T) {
	r := open(t, t.TempDir())
	defer r.Close()
	path := files(t, r.dir)[0]
	must(t, os.Rename(path, path+".away"))
	must(t, os.Mkdir(path, 0o700))
	pushed := 0
	for record := (Record{Subscriber: 10<<24 | 5, Address: vector.Number4(outside), First: 2000, Last: 2099}); pushed <= 3*backlog; pushed++ {
		if record.Start = epoch.UnixNano() + int64(pushed); !r.Push(0, record) {
			break
		}
	}
	if pushed < backlog || pushed > 2*backlog || r.Drain() == nil {
		t.Errorf("%d records were taken", pushed)
	}
	must(t, os.Remove(path))
	must(t, r.Drain())
	if got := bytes.Count(read(t, files(t, r.dir)[1]), []byte(`"start"`)); got != pushed {
		t.Errorf("%d of %d records were written", got, pushed)
	}
}
