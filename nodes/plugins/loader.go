package plugins

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"plugin"
	"runtime/debug"
	"strings"
	"sync"

	"weft/cli/command"
	"weft/dataplane/control"
)

type digest = [sha256.Size]byte

// outcome is what came of running a build's code, which can be done only once.
type outcome struct {
	feature control.Feature
	err     error
}

// loader knows all code that the process has taken in.
type loader struct {
	mutex   sync.Mutex
	builds  map[digest]outcome
	program *image // with the packages that plugins have added; nil until the first load
}

func newLoader() *loader { return &loader{builds: map[digest]outcome{}} }

func (l *loader) load(path, from string) (control.Feature, entry, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	sum, err := l.take(path)
	if err == nil {
		err = l.builds[sum].err
	}
	if err != nil {
		return control.Feature{}, entry{}, fmt.Errorf("cannot load %s: %w", command.Quote(path), err)
	}
	feature := l.builds[sum].feature
	feature.Version = buildName(sum)
	return feature, entry{Name: feature.Name, Build: feature.Version, From: from, File: path}, nil
}

func buildName(sum digest) string { return fmt.Sprintf("%.6x", sum) }

// recognize names the build in a file, and reports whether it has been loaded.
func (l *loader) recognize(path string) (build string, known bool) {
	file, err := control.Open("", path)
	if err != nil {
		return "", false
	}
	defer file.Close()
	sum, err := copyHashing(io.Discard, file)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return buildName(sum), err == nil && l.knows(sum)
}

// take makes sure that a file's content is among the builds.
func (l *loader) take(path string) (sum digest, err error) {
	if l.program == nil {
		if l.program, err = thisProgram(); err != nil {
			return sum, err
		}
	}
	if path, err = trusted(path); err != nil {
		return sum, err
	}
	file, err := control.Open("", path)
	if err != nil {
		return sum, err
	}
	defer file.Close()
	if sum, err = copyHashing(io.Discard, file); err != nil || l.knows(sum) {
		return sum, err
	}
	// A copy is loaded, since Go remembers plugins by path, and since overwriting a mapped file would crash weft.
	scratch, err := privateFile()
	if err != nil {
		return sum, fmt.Errorf("there is no safe place for a copy; set TMPDIR: %w", err)
	}
	defer func() { _ = errors.Join(scratch.Close(), os.Remove(scratch.Name())) }()
	if sum, err = copyHashing(scratch, file); err != nil || l.knows(sum) { // the file may be changing
		return sum, err
	}
	code, err := l.program.admit(scratch.Name())
	if err != nil {
		return sum, err
	}
	result, err := l.open(scratch.Name(), code)
	if err == nil {
		l.builds[sum] = result
	}
	return sum, err
}

func (l *loader) knows(sum digest) bool {
	_, known := l.builds[sum]
	return known
}

func copyHashing(to io.Writer, from *os.File) (digest, error) {
	hash := sha256.New()
	_, err := io.Copy(io.MultiWriter(to, hash), io.NewSectionReader(from, 0, 1<<62))
	return digest(hash.Sum(nil)), err
}

func privateFile() (*os.File, error) {
	dir, err := filepath.Abs(os.TempDir())
	if err == nil {
		dir, err = trusted(dir)
	}
	if err != nil {
		return nil, err
	}
	return os.CreateTemp(dir, "weft-plugin-*.so")
}

// open runs a plugin's code. It returns an error of its own if it did not get as far as that.
func (l *loader) open(path string, code *image) (result outcome, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			result.err = fmt.Errorf("it panicked: %v", cause)
			l.program.spoil(code, string(debug.Stack()))
		}
	}()
	p, err := plugin.Open(path)
	switch {
	case err != nil && strings.Contains(err.Error(), "failed to map segment"):
		return result, fmt.Errorf("%w; set TMPDIR to a directory that is not mounted noexec", err)
	case err != nil:
		return result, fmt.Errorf("%w; %s", err, rebuild)
	}
	l.program.add(code)
	symbol, _ := p.Lookup("Feature")
	describe, ok := symbol.(func() control.Feature)
	if !ok {
		return outcome{err: errors.New("it has no `func Feature() control.Feature`")}, nil
	}
	result.feature = describe()
	if result.feature.Core = false; !command.IsInterfaceName(result.feature.Name) {
		result.err = fmt.Errorf("the name of its feature is %q, and must be a letter followed by letters, digits and _ - . /", result.feature.Name)
	}
	return result, nil
}
