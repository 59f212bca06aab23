package plugin

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/mod/modfile"
)

// moduleFiles returns go.mod and go.sum for a module that uses weft under a version. They start from
// weft's own, so that it builds at once and with the same dependencies.
func moduleFiles(path, source, version string) (map[string][]byte, error) {
	text, errMod := os.ReadFile(filepath.Join(source, "go.mod"))
	sums, err := os.ReadFile(filepath.Join(source, "go.sum"))
	if err := errors.Join(errMod, err); err != nil {
		return nil, err
	}
	file, err := modfile.Parse("go.mod", text, nil)
	if err != nil {
		return nil, err
	}
	err = errors.Join(file.AddModuleStmt(path), file.AddRequire(module, version), file.AddReplace(module, "", source, ""))
	file.SortBlocks()
	return map[string][]byte{"go.mod": modfile.Format(file.Syntax), "go.sum": sums}, err
}

func writeAll(dir string, files map[string][]byte) (err error) {
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), text, 0o644))
	}
	return err
}
