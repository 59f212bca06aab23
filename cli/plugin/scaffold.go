package plugin

import (
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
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
	files, err := moduleFiles("plugins.example/"+name, source, "v0.0.0")
	if err != nil {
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
	return writeAll(dir, files)
}
