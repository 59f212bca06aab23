package table

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"weft/cli/command"
	"weft/dataplane/control"
)

const maxTables, maxColumns = 64, 16

type definition struct {
	name, path, key string
	columns         []string
	position        control.Position
}

func (d *definition) same(other *definition) bool {
	return d.path == other.path && d.key == other.key && slices.Equal(d.columns, other.columns)
}

type settings struct{ tables []*definition }

func (s *settings) Clone() control.Settings { return &settings{slices.Clone(s.tables)} }

func (s *settings) Write(_ *control.Config, w io.Writer) {
	for _, d := range s.tables {
		fmt.Fprintln(w, "stream table add", d.name, command.Quote(d.path), "key", d.key, "columns", command.Join(d.columns))
	}
}

func (s *settings) find(name string) (*definition, error) {
	for _, d := range s.tables {
		if d.name == name {
			return d, nil
		}
	}
	return nil, fmt.Errorf("there is no table %s; `stream table add` makes one", command.Quote(name))
}

// Columns returns the names of those that a table gives to a stream.
func Columns(c *control.Config, name string) ([]string, error) {
	d, err := control.Read[*settings](c).find(name)
	if err != nil {
		return nil, err
	}
	return d.columns, nil
}

// User is implemented by settings that refer to tables.
type User interface {
	// ForgetTable refuses if a table that is being deleted is in use.
	ForgetTable(name string) error
}

func add(tx *control.Tx, a *command.Args) error {
	s := control.Edit[*settings](tx)
	d := &definition{name: a.Text("name"), path: tx.Path(a.Text("file")), key: fieldName(a.Text("column")), position: tx.Position}
	for _, word := range a.Rest() {
		for heading := range strings.FieldsFuncSeq(word, func(c rune) bool { return c == ',' }) {
			name := fieldName(heading)
			if name == "" || slices.Contains(d.columns, name) {
				return fmt.Errorf("the column %s has no letter or digit, or is named twice", command.Quote(heading))
			}
			d.columns = append(d.columns, name)
		}
	}
	switch _, err := s.find(d.name); {
	case err == nil:
		return fmt.Errorf("there is already a table %s", d.name)
	case d.key == "":
		return fmt.Errorf("the column %s has no letter or digit", command.Quote(a.Text("column")))
	case len(d.columns) == 0 || len(d.columns) > maxColumns:
		return fmt.Errorf("a table has from 1 to %d columns beside its key", maxColumns)
	case len(s.tables) == maxTables:
		return fmt.Errorf("there can be at most %d tables", maxTables)
	}
	s.tables = append(s.tables, d)
	return nil
}

func remove(tx *control.Tx, a *command.Args) error {
	s := control.Edit[*settings](tx)
	gone, err := s.find(a.Text("stream-table"))
	if err != nil {
		return err
	}
	for settings := range tx.All() {
		if user, ok := settings.(User); ok {
			if err := user.ForgetTable(gone.name); err != nil {
				return err
			}
		}
	}
	s.tables = slices.DeleteFunc(s.tables, func(d *definition) bool { return d == gone })
	return nil
}
