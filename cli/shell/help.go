package shell

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/reeflective/readline"

	"weft/cli/command"
	"weft/cli/socket"
	"weft/dataplane/control"
)

// suggest returns what can stand where the start of a line ends, in or after its last word.
func suggest(ctx context.Context, client *socket.Client, start string) ([]command.Suggestion, error) {
	words, err := command.Split(nil, start)
	if err != nil {
		return nil, err
	}
	partial := ""
	if len(words) > 0 && !strings.HasSuffix(start, " ") {
		words, partial = words[:len(words)-1], strings.ToLower(words[len(words)-1])
	}
	suggestions, err := client.Suggest(ctx, words)
	return slices.DeleteFunc(suggestions, func(s command.Suggestion) bool {
		isValue := s.Word == "" && s.Value != ""
		return !isValue && !strings.HasPrefix(strings.ToLower(s.Word), partial)
	}), err
}

// Explain prints what can come next in a line.
func Explain(ctx context.Context, client *socket.Client, start string, out control.Output) error {
	suggestions, err := suggest(ctx, client, start)
	if err != nil {
		return err
	}
	if len(suggestions) == 0 {
		return fmt.Errorf("no command starts with %q", start)
	}
	return out.Print(command.Document(suggestions, func(w io.Writer) error {
		aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		for _, s := range suggestions {
			fmt.Fprintf(aligned, "  %v\t%s\n", s, s.Help)
		}
		return aligned.Flush()
	}))
}

// AsksForHelp returns the words after "help", if a line starts with that.
func AsksForHelp(line string) (topic []string, asks bool) {
	if words := strings.Fields(strings.ToLower(line)); len(words) > 0 && words[0] == "help" {
		return words[1:], true
	}
	return nil, false
}

// Help lists the daemon's commands; or, with what each does, those whose syntax or feature has every word of a topic.
func Help(ctx context.Context, client *socket.Client, topic []string, out control.Output) error {
	all, err := client.Commands(ctx)
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(c control.Listing) bool {
		return slices.ContainsFunc(topic, func(word string) bool { return !strings.Contains(strings.ToLower(c.Syntax+" "+c.Feature), word) })
	})
	if len(all) == 0 {
		return fmt.Errorf("no command has %q in it; `help` lists them all", strings.Join(topic, " "))
	}
	return out.Print(command.Document(all, func(w io.Writer) error {
		var text strings.Builder
		for i, c := range all {
			if i == 0 || c.Feature != all[i-1].Feature {
				fmt.Fprintf(&text, "\n%s\n", c.Feature)
			}
			if fmt.Fprintf(&text, "  %s\n", c.Syntax); len(topic) > 0 {
				fmt.Fprintf(&text, "      %s\n", c.Help)
			}
		}
		if len(topic) == 0 {
			text.WriteString("\n`help WORD` explains the commands that have a word in them.\n")
		}
		_, err := io.WriteString(w, command.Printable(text.String()[1:]))
		return err
	}))
}

func complete(client *socket.Client, start string) readline.Completions {
	suggestions, err := suggest(context.Background(), client, start)
	if err != nil {
		return readline.CompleteMessage("%s", command.Printable(err.Error()))
	}
	var words, hints []string
	for _, s := range suggestions {
		if s.Word != "" {
			words = append(words, s.Word+" ")
		} else if s.Value != "" {
			hints = append(hints, s.String())
		}
	}
	return readline.CompleteValues(words...).Usage("%s", strings.Join(hints, " "))
}
