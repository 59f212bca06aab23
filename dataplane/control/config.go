package control

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"weft/cli/command"
)

// Settings is one feature's part of the configuration. Once committed it never changes.
type Settings interface {
	// Clone returns a copy for a transaction to edit.
	Clone() Settings
	// Write prints the commands that make these settings from empty ones.
	Write(c *Config, w io.Writer)
}

// Sealer is implemented by settings that have work to do, or rules to check, once a transaction's
// last command has run.
type Sealer interface{ Seal() error }

// Settler is implemented by settings that follow from those of other features. Settle is called after
// every transaction's last command, before any are sealed, and may edit.
type Settler interface{ Settle(*Tx) }

// Dependent is implemented by settings whose commands name files, which may since have changed.
type Dependent interface{ Reloadable() error }

// Reloadable says why what [Config.Write] prints would not bring the configuration back.
func (c *Config) Reloadable() (err error) {
	for part := range c.All() {
		if d, ok := part.(Dependent); ok {
			err = errors.Join(err, d.Reloadable())
		}
	}
	return err
}

// Incomplete is implemented by settings that rely on what only a daemon can find out.
type Incomplete interface{ Replayable(*Config) error }

// Replayable says why a replay of the configuration would not do what a daemon does.
func (c *Config) Replayable() (err error) {
	for part := range c.All() {
		if i, ok := part.(Incomplete); ok {
			err = errors.Join(err, i.Replayable(c))
		}
	}
	return err
}

// Config is a whole configuration.
type Config struct {
	language *Language
	parts    []Settings // by feature; nil for one that has none
}

// Read returns the settings of type S, which must not be changed.
func Read[S Settings](c *Config) S {
	settings, _ := find[S](c)
	return settings
}

func find[S Settings](c *Config) (settings S, index int) {
	for i, part := range c.parts {
		if settings, ok := part.(S); ok {
			return settings, i
		}
	}
	panic(fmt.Sprintf("the feature that has %v is not in the list of features", reflect.TypeFor[S]()))
}

// All yields every feature's settings.
func (c *Config) All() iter.Seq[Settings] {
	return slices.Values(slices.DeleteFunc(slices.Clone(c.parts), func(part Settings) bool { return part == nil }))
}

// Suggest returns all that can follow the first words of a command.
func (c *Config) Suggest(words []string) ([]command.Suggestion, error) {
	return c.language.grammar.Suggest(words)
}

// Write prints a script that loads to this configuration.
func (c *Config) Write(w io.Writer) error {
	out := bufio.NewWriterSize(w, 64<<10)
	for part := range c.All() {
		part.Write(c, out)
	}
	return out.Flush()
}

// Tx is a configuration being edited.
type Tx struct {
	*Config
	// Position is that of the command being run, for errors that can only be found later.
	Position Position

	// Replaces is the running configuration, if this is a whole new one. Whatever both have should keep its identity.
	Replaces *Config

	dir    string
	latest struct {
		settings Settings
		position *Position
	}
	edited map[string]*Position // by feature, the parts that are copies, with the command that last asked for each
	run    func(name string, text io.Reader)
}

// Edit returns the settings of type S, to be changed.
func Edit[S Settings](tx *Tx) S {
	if settings, again := tx.latest.settings.(S); again { // as for each of a million routes
		*tx.latest.position = tx.Position
		return settings
	}
	settings, i := find[S](tx.Config)
	name := tx.language.features[i].Name
	if tx.edited[name] == nil {
		tx.parts[i], tx.edited[name] = settings.Clone(), new(Position)
	}
	tx.latest.settings, tx.latest.position = tx.parts[i], tx.edited[name]
	*tx.latest.position = tx.Position
	return tx.parts[i].(S)
}

// Path makes a path that the user gave absolute, from the directory where they gave it.
func (tx *Tx) Path(name string) string { return Path(tx.dir, name) }

// Path makes a path absolute, from a directory.
func Path(dir, name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}

// Open opens a file that the user named, to be read during the transaction.
func (tx *Tx) Open(name string) (*os.File, error) { return Open(tx.dir, name) }

// Open opens a regular file. A pipe or a device could block every other change.
func Open(dir, name string) (*os.File, error) {
	if info, err := os.Stat(Path(dir, name)); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", command.Quote(name))
	}
	return os.Open(Path(dir, name))
}

// Position is a line of a script. It is zero for a command that was typed.
type Position struct {
	File string
	Line int
}

// Wrap puts the position before an error.
func (p Position) Wrap(err error) error {
	if p.File == "" || err == nil {
		return err
	}
	return &placedError{p, err}
}

// orWrap is for an error that was found after its command had run. If the error does not say which
// that was, p is the last that it can have been.
func (p Position) orWrap(err error) error {
	if _, placed := errors.AsType[*placedError](err); placed || p.File == "" || err == nil {
		return err
	}
	return p.Wrap(fmt.Errorf("here or earlier: %w", err))
}

type placedError struct {
	Position
	cause error
}

func (e *placedError) Error() string { return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.cause) }
func (e *placedError) Unwrap() error { return e.cause }
