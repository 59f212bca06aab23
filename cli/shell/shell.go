// Package shell is the interactive prompt. It knows no command: completion and help come from the
// daemon, and so cover whatever features that was built with.
package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"

	"github.com/reeflective/readline"
	"golang.org/x/term"

	"weft/cli/command"
	"weft/cli/socket"
	"weft/dataplane/control"
)

const prompt = "weft# "

// Run reads and runs commands until the user leaves.
func Run(client *socket.Client, dir string, out control.Output) error {
	if _, err := client.Suggest(context.Background(), nil); err != nil {
		return err
	}
	editor, err := newEditor(client)
	if err != nil {
		return err
	}
	fmt.Println("? explains, Tab completes, Ctrl-R searches the history, Ctrl-D leaves.")
	for {
		line, err := editor.Readline()
		topic, asksForHelp := AsksForHelp(line)
		switch word := strings.ToLower(strings.TrimSpace(line)); {
		case errors.Is(err, readline.ErrInterrupt):
			continue
		case errors.Is(err, io.EOF), word == "quit", word == "exit":
			return nil
		case err != nil:
			return err
		case word == "":
			continue
		case asksForHelp:
			err = Help(context.Background(), client, topic, out)
		default:
			ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
			if err = client.Execute(ctx, control.Script{Text: strings.NewReader(line), Dir: dir}, out); ctx.Err() != nil {
				err = errors.New("interrupted")
			}
			stop()
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, command.Printable(err.Error()))
		}
	}
}

func newEditor(client *socket.Client) (*readline.Shell, error) {
	editor := readline.NewShell()
	editor.Prompt.Primary(func() string {
		makeRoom(len(prompt) + editor.Line().Len())
		return prompt
	})
	editor.Completer = func(line []rune, cursor int) readline.Completions { return complete(client, string(line[:cursor])) }
	editor.Keymap.Register(map[string]func(){"weft-help": func() {
		var help strings.Builder
		start := string((*editor.Line())[:editor.Cursor().Pos()])
		if _, err := command.Split(nil, start); err != nil { // within quotes, it is a character like any other
			editor.Cursor().InsertAt('?')
			return
		}
		if err := Explain(context.Background(), client, start, control.Output{Writer: &help}); err != nil {
			help.WriteString(command.Printable(err.Error()))
		}
		_, _ = editor.Printf("%s", strings.TrimSuffix(help.String(), "\n"))
	}})
	if home, err := os.UserHomeDir(); err == nil {
		history, _ := readline.NewHistoryFromFile(filepath.Join(home, ".weft_history")) // at first there is none
		editor.History.Add("history", history)
	}
	return editor, errors.Join(
		editor.Config.Bind("emacs", "?", "weft-help", false),
		editor.Config.Bind("vi-insert", "?", "weft-help", false),
		// The library discards keys that arrive together with the terminal's answer, as they do over a slow link.
		editor.Config.Set("cursor-position-probe", false),
		editor.Config.Set("menu-complete-display-prefix", true), // or Tab would pick the first of several words unseen
		editor.Config.Set("completion-ignore-case", true))
}

// makeRoom scrolls until a line of this length fits below the cursor, with a row to spare. The editor
// does not know when it is at the foot of the screen, and would write over the last output.
func makeRoom(length int) {
	if width, height, err := term.GetSize(int(os.Stdout.Fd())); err == nil && width > 0 && height > 1 {
		rows := min(length/width+1, height-1)
		fmt.Printf("%s\x1b[%dA", strings.Repeat("\x1bD", rows), rows) // down, scrolling if need be, and up again
	}
}
