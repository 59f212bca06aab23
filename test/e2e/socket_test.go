package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"weft/test/lab"
	"weft/test/needs"
)

func wantMode(t *testing.T, path string, want fs.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	if got := info.Mode().Perm(); got != want {
		t.Errorf("%s has mode %v, want %v", path, got, want)
	}
}

// It is not parallel, since the umask belongs to the whole process.
func TestSocketModeIgnoresTheUmask(t *testing.T) {
	for _, umask := range []int{0, 0o077} {
		for group, mode := range map[string]fs.FileMode{"": 0o600, strconv.Itoa(os.Getgid()): 0o660} {
			dir := openDir(t)
			socket := filepath.Join(dir, "run", "weft", "weft.sock")
			d, err := lab.NewDaemon(binary, dir, "", "--group", group, "--socket", socket)
			must(t, err)
			d.Socket = socket
			before := syscall.Umask(umask)
			err = d.Start(patiently(t), nil)
			syscall.Umask(before)
			must(t, err)
			wantMode(t, socket, mode)
			wantMode(t, filepath.Join(dir, "run", "weft"), 0o755) // or the group could not reach it
			wantMode(t, filepath.Join(dir, "run"), 0o755)
			wantMode(t, dir, 0o777)
			must(t, d.Stop(syscall.SIGTERM))
		}
	}
}

func TestSocketAdmitsOnlyItsOwnerAndGroup(t *testing.T) {
	t.Parallel()
	needs.Root(t)
	const operators = 4242
	member, stranger := launch{user: asNobody(operators)}, launch{user: asNobody()}
	private, shared := start(t, ""), start(t, "", "--group", strconv.Itoa(operators))
	private.ctlAs(member, "show packets").fails("only for the daemon's user")
	shared.ctlAs(stranger, "show packets").fails("only for the daemon's user")
	shared.ctlAs(member, "show packets").succeeds()
}

func TestStaleSocketIsReplacedAndALiveOneIsNot(t *testing.T) {
	t.Parallel()
	first := start(t, "")
	weft(t, "run", "--socket", first.Socket).fails("already running")
	first.ctl("show packets").succeeds()
	first.kill()
	first.ctl("show packets").fails("no daemon answers", "refused")

	second, err := lab.NewDaemon(binary, filepath.Dir(first.Socket), "")
	must(t, err)
	must(t, second.Start(patiently(t), nil))
	must(t, second.Stop(syscall.SIGINT))
	if _, err := os.Stat(second.Socket); err == nil {
		t.Error("the socket outlasts a clean stop")
	}
}

func TestRunRefusesBadArguments(t *testing.T) {
	t.Parallel()
	dir, notes := openDir(t), file(t, "notes.txt", "not a socket")
	for cause, args := range map[string][]string{
		"is not a socket":             {"--socket", notes},
		"must be a file":              {"--socket", "@abstract"},
		"at most 107 bytes":           {"--socket", filepath.Join(dir, strings.Repeat("x", 108))},
		"unknown group no-such-group": {"--group", "no-such-group"},
		"unknown group -1":            {"--group", "-1"},
		"--workers must be":           {"--workers", "0"},
		"from 1 to 64":                {"--workers", "1000000000000"},
		"--cpus takes":                {"--cpus", "3-1"},
		"cannot pin":                  {"--cpus", "1023"},
		"--buffers must be":           {"--buffers", "10"},
		"missing.conf":                {"missing.conf"},
		"bad.conf:2: ":                {file(t, "bad.conf", "\nnonsense")},
	} {
		weft(t, append([]string{"run", "--socket", filepath.Join(dir, "weft.sock")}, args...)...).fails(cause)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 || string(read(t, notes)) != "not a socket" {
		t.Errorf("a file has changed, or is left: %v, %v", left, err)
	}
}
