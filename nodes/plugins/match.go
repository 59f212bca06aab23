package plugins

import (
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
)

const rebuild = "build it again with this weft's `weft plugin build`"

// fingerprint is the compiler's hash of all that a package shows to others.
type fingerprint [8]byte

// image is how some Go code was built. Go compares builds too, but only once a plugin is mapped: a
// library that is no plugin then ends the process, and later plugins bind to a refused one's code.
type image struct {
	info     *debug.BuildInfo
	packages map[string]fingerprint
	brought  map[string]bool // by plugins
	spoilt   map[string]bool // their init has panicked
}

// Setting returns one of the flags or variables that a program was built with.
func Setting(info *debug.BuildInfo, key string) string {
	if at := slices.IndexFunc(info.Settings, func(s debug.BuildSetting) bool { return s.Key == key }); at >= 0 {
		return info.Settings[at].Value
	}
	return ""
}

// Host returns how this program was built, if that lets it load plugins.
func Host() (*debug.BuildInfo, error) {
	info, ok := debug.ReadBuildInfo()
	if !ok || Setting(info, "CGO_ENABLED") != "1" {
		return nil, errors.New("this weft was built without cgo, which plugins need; install a C compiler and run " +
			"`CGO_ENABLED=1 make build`, or compile the feature into a weft of your own, as docs/plugins.md describes")
	}
	return info, nil
}

// Check says why this program could not load a plugin, without running any of it.
func Check(path string) error {
	program, err := thisProgram()
	if err == nil {
		_, err = program.admit(path)
	}
	return err
}

func thisProgram() (*image, error) {
	info, err := Host()
	if err != nil {
		return nil, err
	}
	packages, err := fingerprints("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	return &image{info, packages, map[string]bool{}, map[string]bool{}}, nil
}

func fingerprints(path string) (map[string]fingerprint, error) {
	file, err := elf.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	if err != nil {
		return nil, err
	}
	packages := map[string]fingerprint{}
	for _, symbol := range symbols {
		name, ok := strings.CutPrefix(symbol.Name, "go:link.pkghashbytes.")
		if !ok || int(symbol.Section) >= len(file.Sections) {
			continue
		}
		var f fingerprint
		section := file.Sections[symbol.Section]
		if _, err := section.ReadAt(f[:], int64(symbol.Value-section.Addr)); err != nil {
			return nil, err
		}
		packages[name] = f
	}
	return packages, nil
}

// admit reads a plugin's image, and compares it with the program's.
func (program *image) admit(path string) (*image, error) {
	info, err := buildinfo.ReadFile(path)
	if err != nil || Setting(info, "-buildmode") != "plugin" {
		return nil, errors.New("it is not a whole Go plugin; make one with `weft plugin build`")
	}
	if info.GoVersion != program.info.GoVersion {
		return nil, fmt.Errorf("it was built by %s, and weft by %s; %s", info.GoVersion, program.info.GoVersion, rebuild)
	}
	for _, key := range []string{"GOOS", "GOARCH", "-race", "-trimpath"} {
		if its, ours := Setting(info, key), Setting(program.info, key); its != ours {
			return nil, fmt.Errorf("it was built with %s=%q, and weft with %q; %s", key, its, ours, rebuild)
		}
	}
	packages, err := fingerprints(path)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(packages)) {
		switch ours, shared := program.packages[name]; {
		case program.spoilt[name]:
			return nil, fmt.Errorf("package %s has panicked in its init, and cannot be used until weft restarts", name)
		case !shared || ours == packages[name]:
		case program.brought[name]:
			return nil, fmt.Errorf("an earlier plugin brought another version of package %s, which stays until weft restarts; "+
				"if the package is the plugin's own, %s", name, rebuild)
		default:
			return nil, fmt.Errorf("it has another version of package %s than weft; %s, from the source that weft was built from", name, rebuild)
		}
	}
	return &image{info: info, packages: packages}, nil
}

// add records the packages of a plugin that has been loaded.
func (program *image) add(code *image) {
	for name, f := range code.packages {
		if _, shared := program.packages[name]; !shared {
			program.packages[name], program.brought[name] = f, true
		}
	}
}

// spoil is like add, after a panic. Go would end the process on meeting an unfinished init again.
func (program *image) spoil(code *image, stack string) {
	program.add(code)
	for name := range code.packages {
		if strings.Contains(stack, "\n"+name+".init") && program.brought[name] {
			program.spoilt[name] = true
		}
	}
}
