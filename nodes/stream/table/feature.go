// Package table is tables from prefixes to texts, such as customers, for streams to join. Each
// follows a CSV file, and a reload is one store, which no worker waits for.
package table

import (
	"slices"

	"weft/cli/command"
	"weft/dataplane/control"
)

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{
		Name:     "Stream tables",
		Settings: &settings{},
		Build:    build,
		Exports:  []control.Export{{Name: "stream_table", Command: "show stream-tables"}},
		Names: map[string]func(*control.Call) []string{"stream-table": func(c *control.Call) (names []string) {
			for _, d := range control.Read[*settings](c.Config).tables {
				names = append(names, d.name)
			}
			return names
		}},
		Commands: []control.Command{{
			Syntax: "stream table add <name> <file> key <column:word> columns <words>",
			Help:   "Follow a CSV file that has prefixes in its key column. A stream that joins it gains the other columns named.",
			Change: add,
		}, {
			Syntax: "stream table del <stream-table:name>",
			Help:   "Delete a table that no stream joins.",
			Change: remove,
		}, {
			Syntax: "stream table reload <stream-table:name>",
			Help:   "Read a table's file now, without waiting for its change to be noticed.",
			Run:    reload,
		}, {
			Syntax: "show stream-tables",
			Help:   "List the tables, with why the latest file of each was refused, if it was.",
			Run:    showTables,
		}, {
			Syntax: "show stream-table <stream-table:name> [<address>]",
			Help:   "List a table's prefixes, or the one that decides an address.",
			Run:    showTable,
		}},
	}
}

// files is those of a running configuration, by the name of the table.
type files map[string]*file

// Running returns a table that a build has made.
func Running(r *control.Running, name string) *Table { return (*control.Shared[files](r))[name].table }

// build keeps a [Table] for as long as its name and columns stay, since streams do too.
func build(b *control.Build) (err error) {
	previous, next := files{}, files{}
	if control.Share(b, &next); control.Shared[control.Rehearsal](b.Running) != nil {
		return nil
	} else if old := control.Shared[files](b.Previous); old != nil {
		previous = *old
	}
	for name, old := range previous {
		if d, err := control.Read[*settings](b.Config).find(name); err == nil && d.same(old.definition) {
			next[name] = old
		} else if b.OnCommit(old.stop); !b.Closing {
			b.OnCommit(old.forget)
		}
	}
	for _, d := range control.Read[*settings](b.Config).tables {
		if next[d.name] != nil {
			continue
		}
		table := newTable()
		if old := previous[d.name]; old != nil && slices.Equal(old.columns, d.columns) {
			table = old.table
		}
		if next[d.name], err = open(b, d, table); err != nil {
			return d.position.Wrap(err)
		}
	}
	return nil
}

func fileOf(c *control.Call, a *command.Args) (*file, error) {
	d, err := control.Read[*settings](c.Config).find(a.Text("stream-table"))
	if err != nil {
		return nil, err
	}
	return (*control.Shared[files](c.Running))[d.name], nil
}

func reload(c *control.Call, a *command.Args) (command.Result, error) {
	f, err := fileOf(c, a)
	if err == nil {
		err = f.reload(stampOf(f.path), true)
	}
	return command.Done(), err
}
