package plugin

import (
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/mod/modfile"
)

//go:embed scaffold
var templates embed.FS

// scaffold makes a new directory, whose last element names the plugin.
func scaffold(dir, source string) error {
	name := filepath.Base(dir)
	if !regexp.MustCompile(`^[a-z][a-z0-9-]{0,39}$`).MatchString(name) {
		return fmt.Errorf("%q cannot name a plugin; use a small letter, then up to 39 small letters, digits and dashes", name)
	}
	source, err := findSource(source)
	if err != nil {
		return err
	}
	files := map[string][]byte{}
	if files["go.mod"], err = moduleFile(name, source); err != nil {
		return err
	}
	if files["go.sum"], err = os.ReadFile(filepath.Join(source, "go.sum")); err != nil {
		return err
	}
	for _, file := range []string{"plugin.go", "plugin_test.go"} {
		text, err := templates.ReadFile("scaffold/" + file + ".txt")
		if err != nil {
			return err
		}
		files[file] = []byte(strings.ReplaceAll(string(text), "NAME", name))
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	for file, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, file), text, 0o644))
	}
	return err
}

// moduleFile starts from weft's own, so that `go test` works at once and with the same dependencies.
func moduleFile(name, source string) ([]byte, error) {
	text, err := os.ReadFile(filepath.Join(source, "go.mod"))
	if err != nil {
		return nil, err
	}
	file, err := modfile.Parse("go.mod", text, nil)
	if err != nil {
		return nil, err
	}
	err = errors.Join(file.AddModuleStmt("plugins.example/"+name), file.AddRequire(module, "v0.0.0"), file.AddReplace(module, "", source, ""))
	file.SortBlocks()
	return modfile.Format(file.Syntax), err
}
