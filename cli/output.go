package cli

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"weft/dataplane/control"
)

func output(c *cobra.Command, asJSON bool) control.Output {
	out := control.Output{Writer: c.OutOrStdout(), JSON: asJSON}
	if file, ok := out.Writer.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		out.Writer = terminal{file}
	}
	return out
}

// terminal refuses what is not text. A capture file has a zero among its first bytes.
type terminal struct{ out io.Writer }

func (t terminal) Write(p []byte) (int, error) {
	if bytes.IndexByte(p, 0) >= 0 {
		return 0, errors.New("the answer is binary, and this is a terminal; use a pipe or a file, as in `weft capture -w FILE`")
	}
	return t.out.Write(p)
}
