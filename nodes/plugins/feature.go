// Package plugins adds features from Go plugins. A plugin is a main package with
//
//	func Feature() control.Feature
//
// Which plugins are loaded is configuration. Go cannot unload code, so every build stays in memory,
// and that is what lets a rollback run an older build after its file has been overwritten.
package plugins

import (
	"fmt"
	"io"
	"slices"

	"weft/cli/command"
	"weft/dataplane/control"
)

// Feature returns the feature. It comes first, since other lines of a configuration may need a plugin.
func Feature() control.Feature {
	return control.Feature{
		Name: "Plugins", Settings: &Settings{loader: newLoader()},
		Names: map[string]func(*control.Call) []string{"plugin": loadedNames},
		Commands: []control.Command{{
			Syntax: "plugin load <file>",
			Help:   "Load a plugin, or replace the one of the same name with this build. Its code runs with the daemon's powers.",
			Change: load,
		}, {
			Syntax: "plugin unload <plugin:word>",
			Help:   "Take away a plugin that nothing uses. If it replaced one from --plugin-dir, go back to that.",
			Change: unload,
		}, {
			Syntax: "show plugins",
			Help:   "List the plugins. A build is named by the start of its file's SHA-256.",
			Run:    show, Aloof: true,
		}},
	}
}

// entry is a plugin in use.
type entry struct {
	Name  string `json:"name"`
	Build string `json:"build"`
	From  string `json:"from"`
	File  string `json:"file"`
}

func named(name string) func(entry) bool { return func(e entry) bool { return e.Name == name } }

// Settings is the plugins that commands have loaded, in order.
type Settings struct {
	loader    *loader
	installed []entry // from a directory; they are part of the program, not of the configuration
	loaded    []entry
}

// Clone implements [control.Settings].
func (s *Settings) Clone() control.Settings {
	return &Settings{s.loader, s.installed, slices.Clone(s.loaded)}
}

// Write implements [control.Settings]. The comment makes two builds at one path differ.
func (s *Settings) Write(_ *control.Config, w io.Writer) {
	for _, e := range s.loaded {
		fmt.Fprintf(w, "plugin load %s # %s, build %s\n", command.Quote(e.File), e.Name, e.Build)
	}
}

// Reloadable implements [control.Dependent]. A build that has never run is an upgrade, but one that
// has was rolled back.
func (s *Settings) Reloadable() error {
	for _, e := range s.loaded {
		if build, ran := s.loader.recognize(e.File); ran && build != e.Build {
			return fmt.Errorf("plugin %s runs as build %s, but %s holds build %s; put the running one back there, or use `plugin load`",
				e.Name, e.Build, command.Quote(e.File), build)
		}
	}
	return nil
}

func load(tx *control.Tx, a *command.Args) error {
	s := control.Edit[*Settings](tx)
	feature, e, err := s.loader.load(tx.Path(a.Text("file")), "plugin load")
	if err != nil {
		return err
	}
	for _, old := range s.loaded {
		if old.File == e.File && old.Name != e.Name { // the printed configuration could not bring both back
			return fmt.Errorf("%s held the plugin %s, and now holds %s; use `plugin unload %[2]s` first", e.File, old.Name, e.Name)
		}
	}
	at := slices.IndexFunc(s.loaded, named(e.Name))
	if at < 0 {
		at, s.loaded = len(s.loaded), append(s.loaded, entry{})
	}
	unchanged := s.loaded[at].Build == e.Build
	if s.loaded[at] = e; unchanged {
		return nil
	}
	return tx.Extend(feature)
}

func unload(tx *control.Tx, a *command.Args) error {
	s, name := control.Edit[*Settings](tx), a.Text("plugin")
	switch {
	case slices.ContainsFunc(s.loaded, named(name)):
		s.loaded = slices.DeleteFunc(s.loaded, named(name))
		return tx.Retract(name)
	case slices.ContainsFunc(s.installed, named(name)):
		return fmt.Errorf("%s is from --plugin-dir; take it out of there, and restart", name)
	}
	return fmt.Errorf("there is no plugin %s; see `show plugins`", command.Quote(name))
}

func loadedNames(c *control.Call) (names []string) {
	for _, e := range control.Read[*Settings](c.Config).loaded {
		names = append(names, e.Name)
	}
	return names
}

func show(c *control.Call, _ *command.Args) (command.Result, error) {
	s := control.Read[*Settings](c.Config)
	installed := slices.DeleteFunc(slices.Clone(s.installed), func(e entry) bool { return slices.ContainsFunc(s.loaded, named(e.Name)) })
	return command.Table(slices.Values(append(installed, s.loaded...))), nil
}
