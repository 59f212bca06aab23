package plugin

import (
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// copyRenamed copies a tree of packages from one import path to another.
func copyRenamed(from, to, oldPath, newPath string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		source, target := filepath.Join(from, name), filepath.Join(to, name)
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "testdata", "vendor"}, entry.Name()):
			return fs.SkipDir
		case entry.IsDir():
			return os.Mkdir(target, 0o755)
		}
		if info, err := os.Stat(source); err != nil || !info.Mode().IsRegular() || filepath.Ext(name) == ".so" {
			return nil //nolint:nilerr // a broken link, such as an editor's lock, is no part of a package
		}
		text, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		if filepath.Ext(name) == ".go" {
			text = renameImports(source, text, oldPath, newPath)
		}
		return os.WriteFile(target, text, 0o644)
	})
}

// renameImports also has errors and stack traces name the original file.
func renameImports(name string, text []byte, oldPath, newPath string) []byte {
	files := token.NewFileSet()
	file, _ := parser.ParseFile(files, name, text, parser.ImportsOnly) // the compiler reports any error
	for _, spec := range slices.Backward(file.Imports) {
		imported, _ := strconv.Unquote(spec.Path.Value)
		if rest, ok := strings.CutPrefix(imported, oldPath+"/"); ok {
			at := files.Position(spec.Path.Pos()).Offset
			text = slices.Replace(text, at, at+len(spec.Path.Value), []byte(strconv.Quote(newPath+"/"+rest))...)
		}
	}
	return append(fmt.Appendf(nil, "//line %s:1:1\n", name), text...)
}
