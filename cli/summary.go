package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"

	"weft/dataplane/control"
)

// summarize prints what a replay did, as the output of a few commands: under headings, or as the
// members of one JSON object.
func summarize(ctx context.Context, system *control.System, out control.Output, observed bool) error {
	sections := [][2]string{{"packets", "show packets"}, {"interfaces", "show interface"}, {"drops", "show errors"}}
	if observed {
		sections = append(sections[:1], sections[2], [2]string{"flows", "show flows"})
	}
	to, separator := out, "{"
	if out.JSON {
		to.Writer = oneLine{out.Writer}
	}
	for i, section := range sections {
		if out.JSON {
			fmt.Fprintf(out, "%s%q:", separator, section[0])
			separator = ","
		} else {
			fmt.Fprintf(out, "%s# %s\n", "\n"[:min(i, 1)], section[0])
		}
		if err := system.Execute(ctx, control.Script{Text: strings.NewReader(section[1])}, to); err != nil {
			return err
		}
	}
	if out.JSON {
		fmt.Fprintln(out, "}")
	}
	return nil
}

// oneLine drops the line end that closes a JSON document.
type oneLine struct{ io.Writer }

func (o oneLine) Write(p []byte) (int, error) {
	_, err := o.Writer.Write(bytes.TrimSuffix(p, []byte("\n")))
	return len(p), err
}
