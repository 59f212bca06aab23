package plugin

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/mod/modfile"
)

// module is weft's own. It is not published, so Go cannot fetch it.
const module = "weft"

// findSource returns the directory of weft's module: the one given, or else where this file was compiled.
func findSource(given string) (dir string, err error) {
	_, file, _, _ := runtime.Caller(0)
	switch {
	case given != "":
		if dir, err = filepath.Abs(given); err != nil {
			return "", err
		}
	case filepath.IsAbs(file):
		dir = filepath.Join(file, "../../..")
	default:
		return "", errors.New("this weft was built with -trimpath, and does not know where its source is; give --source DIR")
	}
	if text, err := os.ReadFile(filepath.Join(dir, "go.mod")); err != nil || modfile.ModulePath(text) != module {
		return "", fmt.Errorf("weft's source is not in %s; give --source DIR, with the source that this binary was built from", dir)
	}
	return dir, nil
}
