package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"weft/test/needs"
)

const (
	ctrlC, ctrlD, ctrlR, ctrlU = "\x03", "\x04", "\x12", "\x15"
	enter, up                  = "\r", "\x1b[A"
	prompt                     = "weft# "
)

// terminal is a user at the interactive shell.
type terminal struct {
	t     *testing.T
	pty   *os.File
	shell *exec.Cmd
	ended chan struct{}

	mutex  sync.Mutex
	output []byte // since the last keys
}

func (d *daemon) shell(home string) *terminal {
	d.t.Helper()
	c := exec.CommandContext(patiently(d.t), binary, "ctl", "--socket", d.Socket)
	launch{env: []string{"HOME=" + home, "TERM=xterm", "INPUTRC=" + os.DevNull}}.prepare(c)
	master, err := pty.StartWithSize(c, &pty.Winsize{Rows: 50, Cols: 200})
	must(d.t, err)
	term := &terminal{t: d.t, pty: master, shell: c, ended: make(chan struct{})}
	d.t.Cleanup(func() {
		_ = c.Process.Kill() // if it is still there
		<-term.ended
		_ = master.Close()
	})
	go term.listen()
	term.await(prompt)
	return term
}

// listen gathers the output. It never says where the cursor is: a shell that asks would lose keys.
func (term *terminal) listen() {
	defer close(term.ended)
	for chunk := make([]byte, 4096); ; {
		n, err := term.pty.Read(chunk)
		if err != nil {
			_ = term.shell.Wait() // its status is kept
			return
		}
		term.mutex.Lock()
		term.output = append(term.output, chunk[:n]...)
		term.mutex.Unlock()
	}
}

// text returns what was printed since the last keys, without its escape sequences.
func (term *terminal) text() string {
	term.mutex.Lock()
	defer term.mutex.Unlock()
	return regexp.MustCompile(`\x1b(\[[0-9;? ]*)?[A-Za-z]`).ReplaceAllString(string(term.output), "")
}

// press types keys, and waits for these texts to appear in this order.
func (term *terminal) press(keys string, texts ...string) {
	term.t.Helper()
	term.mutex.Lock()
	term.output = nil
	term.mutex.Unlock()
	_, err := term.pty.WriteString(keys)
	must(term.t, err)
	term.await(texts...)
}

func (term *terminal) await(texts ...string) {
	term.t.Helper()
	eventually(term.t, func() error {
		rest := term.text()
		for _, text := range texts {
			var found bool
			if _, rest, found = strings.Cut(rest, text); !found {
				return fmt.Errorf("no %q in %q", texts, term.text())
			}
		}
		return nil
	})
}

// leave presses keys that end the shell, and wants the terminal left as it was.
func (term *terminal) leave(keys string) {
	term.t.Helper()
	term.press(keys)
	<-term.ended
	modes, err := unix.IoctlGetTermios(int(term.pty.Fd()), unix.TCGETS)
	must(term.t, err)
	if !term.shell.ProcessState.Success() || modes.Lflag&unix.ECHO == 0 {
		term.t.Errorf("the shell ended with %v and modes %#x after %q", term.shell.ProcessState, modes.Lflag, term.text())
	}
}

func TestShellRunsCommandsAndOutlastsErrors(t *testing.T) {
	t.Parallel()
	term := start(t, offline("", "")).shell(openDir(t))
	term.press("show interface"+enter, "RX_PACKETS", "wan", prompt)
	term.press("nonsense"+enter, `unexpected "nonsense"`, prompt)
	term.press("capture pcapng"+enter, "this is a terminal", prompt)
	term.press("help"+enter, "firewall", "show", prompt)
	term.leave("quit" + enter)
}

func TestShellCompletes(t *testing.T) {
	t.Parallel()
	d := start(t, offline("", ""))
	term := d.shell(openDir(t))
	term.press("se\t", "set ")
	term.press("INT\t", "set interface ")
	term.press("st\t", "set interface state ")
	term.press("w\t", "set interface state wan ") // a name, which only the daemon knows
	term.press("d\t", "set interface state wan down")
	term.press(enter)
	d.awaitLink("wan", "down", "")
	term.press("show con\t", "config", "conntrack")
}

func TestShellExplains(t *testing.T) {
	t.Parallel()
	term := start(t, offline("", "")).shell(openDir(t))
	term.press("show ?", "runtime", "List the nodes that have had packets", prompt+"show")
	term.press("buffers"+enter, "IN_USE", prompt) // the line was kept, without the question mark
	term.press("nonsense ?", `unexpected "nonsense"`, prompt)
	term.press(ctrlU+`exec "what?"`+enter, "what?: no such file", prompt)
}

func TestShellRemembersAndSearches(t *testing.T) {
	t.Parallel()
	d, home := start(t, offline("", "")), openDir(t)
	term := d.shell(home)
	term.press("show buffers"+enter, "IN_USE", prompt)
	term.press("show packets"+enter, "RECEIVED", prompt)
	term.press(up, "show packets")
	term.press(enter, "RECEIVED", prompt)
	term.leave(ctrlD)
	wantMode(t, filepath.Join(home, ".weft_history"), 0o600)

	term = d.shell(home)
	term.press(ctrlR, "search")
	term.press("buf", "show buffers")
	term.press(enter, "IN_USE", prompt)
	term.leave(ctrlD)
}

func TestShellInterrupts(t *testing.T) {
	t.Parallel()
	d := start(t, offline("", ""))
	term := d.shell(openDir(t))
	term.press("delete interface wan", "delete interface wan")
	term.press(ctrlC, "\n", prompt)
	term.press("ping 10.0.0.1 repeat 1000"+enter, "reply from")
	term.press(ctrlC, "interrupted", prompt)
	term.press("show interface wan"+enter, "RX_PACKETS", prompt)
	term.leave(ctrlD)
}

func TestShellTakesLinesTypedAhead(t *testing.T) {
	t.Parallel()
	term := start(t, offline("", "")).shell(openDir(t))
	term.press("ping 10.0.0.1 repeat 3"+enter+"show buffers"+enter, "reply from")
	_, err := term.pty.WriteString("show packets" + enter + "show interface" + enter)
	must(t, err)
	term.await("IN_USE", "RECEIVED", "RX_PACKETS")
}

// Only a real terminal shows what is left on the screen.
func TestShellWritesOverNothingAtTheFootOfTheScreen(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "tmux")
	d, home := start(t, offline("", "")), openDir(t)
	tmux := func(args ...string) string {
		t.Helper()
		c := exec.CommandContext(patiently(t), "tmux", append([]string{"-f", os.DevNull, "-S", filepath.Join(home, "tmux")}, args...)...)
		launch{env: []string{"HOME=" + home, "INPUTRC=" + os.DevNull}}.prepare(c)
		out, err := c.Output()
		must(t, err)
		return string(out)
	}
	awaitScreen := func(end string) {
		t.Helper()
		eventually(t, func() error {
			if screen := tmux("capture-pane", "-p"); !strings.HasSuffix(strings.TrimSpace(screen), end) {
				return fmt.Errorf("the screen does not end in %q:\n%s", end, screen)
			}
			return nil
		})
	}
	tmux("new-session", "-d", "-x", "60", "-y", "8", binary, "ctl", "--socket", d.Socket)
	defer tmux("kill-server")
	awaitScreen("weft#")
	tmux("send-keys", "show config", "Enter")
	config := slices.Collect(strings.Lines(d.ctl("show config").succeeds()))
	last := config[len(config)-1]
	awaitScreen(last + "weft#")
	const long = "firewall add permit from lan to wan proto tcp dport 443 name web"
	tmux("send-keys", long, "Enter")
	awaitScreen(last + (prompt + long)[:60] + "\n" + (prompt + long)[60:] + "\nweft#")
}
