package plugins

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"weft/dataplane/control"
)

// Install returns the features, and after them those of a directory's .so files, by name. The
// features must not be in use yet.
func Install(features []control.Feature, dir string) ([]control.Feature, error) {
	var s *Settings
	for _, f := range features {
		if own, ok := f.Settings.(*Settings); ok {
			s = own
		}
	}
	if s == nil {
		return nil, errors.New("this build of weft has no plugins feature")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		if filepath.Ext(file.Name()) != ".so" {
			continue
		}
		feature, e, err := s.loader.load(filepath.Join(dir, file.Name()), "--plugin-dir")
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(features, func(f control.Feature) bool { return f.Name == e.Name }) {
			return nil, fmt.Errorf("%s: there is already a feature named %s", e.File, e.Name)
		}
		features, s.installed = append(features, feature), append(s.installed, e)
	}
	return features, nil
}
