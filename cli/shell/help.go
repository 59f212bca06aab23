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
