package graph

import (
	"fmt"
	"io"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"weft/cli/command"
	"weft/dataplane/control"
)

// preview takes only this feature's commands, since a preview of others might open devices.
func preview(c *control.Call, a *command.Args) (command.Result, error) {
	var script strings.Builder
	for _, line := range a.Rest() {
		words, err := command.Split(nil, line)
		if err != nil || len(words) < 2 || !strings.EqualFold(words[0], "graph") {
			return command.Result{}, fmt.Errorf("%s is not a graph command; give each whole, in double quotes", command.Quote(line))
		}
		fmt.Fprintln(&script, command.Join(words))
	}
	r, err := c.System.Preview(control.Script{Name: "edit", Text: strings.NewReader(script.String()), Dir: c.Dir})
	if err != nil {
		return command.Result{}, err
	}
	// Its first line names a program.
	_, unified, _ := strings.Cut(string(diff.Diff("running", written(r.Before), "edited", written(r.After))), "\n")
	return command.Document(struct {
		Revision int    `json:"revision"`
		Diff     string `json:"diff"`
		Graph    []Row  `json:"graph"`
	}{r.Revision, unified, Describe(r.After, r.Nodes)}, func(w io.Writer) error {
		_, err := io.WriteString(w, unified)
		return err
	}), nil
}

func written(c *control.Config) []byte {
	var text strings.Builder
	control.Read[*Settings](c).Write(c, &text)
	return []byte(text.String())
}
