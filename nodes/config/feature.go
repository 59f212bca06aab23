// Package config is the commands that treat the configuration as a whole.
package config

import (
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"weft/cli/command"
	"weft/dataplane/control"
)

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{Name: "The whole configuration", Commands: []control.Command{{
		Syntax: "show config [<revision:number>]",
		Help:   "Print a file that loads to the running configuration, or to an earlier one.",
		Run:    show, Aloof: true,
	}, {
		Syntax: "config apply (confirm <within:duration> | <file> [confirm <within:duration>])",
		Help:   "Make the configuration equal to a file, all or nothing. With confirm it is undone after that time, unless `config confirm` follows.",
		Run:    apply, Alone: true,
	}, {
		Syntax: "config apply",
		Help:   "Apply the start-up file, as SIGHUP does.",
		Run:    apply, Alone: true,
	}, {
		Syntax: "config confirm",
		Help:   "Keep what has been applied.",
		Run: func(c *control.Call, _ *command.Args) (command.Result, error) {
			return command.Done(), c.System.Confirm()
		},
	}, {
		Syntax: "config diff [<from:number> <to:number> | <from:number> | <file>]",
		Help:   "Show what applying a file, by default the start-up file, would change; or what has changed from one revision to another, by default the running one.",
		Run:    showDiff,
	}, {
		Syntax: "config history",
		Help:   "List the revisions, with who made each and when.",
		Run:    showHistory, Aloof: true, Looks: true,
	}, {
		Syntax: "config rollback [<revision:number>]",
		Help:   "Go back to a revision, by default the one before. That is a new revision.",
		Run:    rollback, Alone: true,
	}, {
		Syntax: "config save [<file>]",
		Help:   "Write the configuration to a file, by default the start-up file, atomically. What that held is kept with .previous added to its name.",
		Run:    save, Aloof: true,
	}}}
}

// revision returns the configuration that a value names, or the running one if it was left out.
func revision(c *control.Call, number *command.Value) (*control.Config, error) {
	if number == nil {
		return c.Config, nil
	}
	r, err := c.System.Revision(number.Number())
	return r.Config, err
}

func show(c *control.Call, a *command.Args) (command.Result, error) {
	config, err := revision(c, a.Get("revision"))
	write := config.Write
	if c.ReadOnly {
		write = config.WriteConcealed
	}
	return command.Result{Text: write, JSON: func(w io.Writer) error {
		var script strings.Builder
		if err := write(&script); err != nil {
			return err
		}
		return command.Table(strings.FieldsFuncSeq(script.String(), func(c rune) bool { return c == '\n' })).JSON(w)
	}}, err
}

// fileOf returns the file that a command is about, and the directory where paths in it start.
func fileOf(c *control.Call, a *command.Args) (name, dir string, err error) {
	if name := a.Text("file"); name != "" {
		return name, c.Dir, nil
	} else if c.System.StartupFile == "" {
		return "", "", errors.New("there is no start-up file; name a file")
	}
	return c.System.StartupFile, c.System.StartupDir, nil
}

func withScript(c *control.Call, a *command.Args, use func(control.Script) error) error {
	name, dir, err := fileOf(c, a)
	if err != nil {
		return err
	}
	file, err := control.Open(dir, name)
	if err != nil {
		return err
	}
	defer file.Close()
	return use(control.Script{Name: name, Text: file, Dir: dir, Who: c.Who})
}

func apply(c *control.Call, a *command.Args) (command.Result, error) {
	var within time.Duration
	if v := a.Get("within"); v != nil {
		within = v.Duration()
	}
	return command.Done(), withScript(c, a, func(s control.Script) error {
		return c.System.Apply(s, "config apply "+command.Quote(control.Path(s.Dir, s.Name)), within)
	})
}

func rollback(c *control.Call, a *command.Args) (command.Result, error) {
	number := control.Previous
	if v := a.Get("revision"); v != nil {
		number = v.Number()
	}
	return command.Done(), c.System.Rollback(number, c.Who)
}

func showHistory(c *control.Call, _ *command.Args) (command.Result, error) {
	rows := slices.Clone(c.System.History())
	if last := &rows[len(rows)-1]; !last.Until.IsZero() {
		last.What += " (to be undone at " + last.Until.UTC().Format(time.RFC3339) + ")"
	}
	return command.Table(slices.Values(rows)), nil
}
