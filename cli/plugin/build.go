package plugin

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/google/renameio/v2"

	"weft/nodes/plugins"
)

// builder compiles as this program was compiled.
type builder struct {
	host   *debug.BuildInfo
	source string
}

// build makes a plugin of the package in a directory, and returns the file's path.
func build(ctx context.Context, dir, source, output string) (_ string, err error) {
	var b builder
	if b.host, err = plugins.Host(); err != nil {
		return "", err
	}
	if b.source, err = findSource(source); err != nil {
		return "", err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return "", err
	}
	work, err := os.MkdirTemp("", "weft-plugin")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(work) }()
	if err := b.stage(ctx, dir, work); err != nil {
		return "", err
	}
	built := filepath.Join(work, "built.so")
	args := append([]string{"build", "-buildmode=plugin", "-o", built}, b.flags()...)
	if _, err := b.run(ctx, filepath.Join(work, "src"), filepath.Join(work, "go.work"), args...); err != nil {
		return "", err
	}
	if err := plugins.Check(built); err != nil {
		why, _, _ := strings.Cut(err.Error(), ";")
		return "", fmt.Errorf("the plugin would not load: %s. Either %s has changed since weft was built, or, without -trimpath, it has moved; "+
			"build weft again, or give --source DIR", why, b.source)
	}
	code, err := os.ReadFile(built)
	if err != nil {
		return "", err
	}
	output = cmp.Or(output, filepath.Join(dir, filepath.Base(dir)+".so"))
	return output, renameio.WriteFile(output, code, 0o644, renameio.IgnoreUmask())
}

// stage makes a workspace with a copy of the plugin, under a path that no other build has: a
// process takes each package path only once.
func (b *builder) stage(ctx context.Context, dir, work string) error {
	var own struct{ Path, Dir string }
	listed, err := b.run(ctx, dir, "off", "list", "-m", "-json")
	if err != nil {
		return err
	} else if json.Unmarshal(listed, &own) != nil || own.Dir == "" {
		return fmt.Errorf("%s is not in a Go module; start one with `weft plugin new NAME`", dir)
	}
	within, err := filepath.Rel(own.Dir, dir)
	if err != nil {
		return err
	}
	old := path.Join(own.Path, within)
	unique := old + "/build" + strings.ToLower(rand.Text()[:12])
	if err := copyRenamed(dir, filepath.Join(work, "src"), old, unique); err != nil {
		return err
	}
	space := fmt.Sprintf("go %s\nuse ./src\n", strings.TrimPrefix(b.toolchain(), "go"))
	if own.Path != module { // for its requirements, and its packages outside dir
		space += fmt.Sprintf("use %q\n", own.Dir)
	}
	// Under -trimpath a package is compiled under its module's version, so weft must have the same part here as in the host.
	version, weft := "v0.0.0", fmt.Sprintf("use %[2]q\nreplace %[1]s v0.0.0 => %[2]q\n", module, b.source)
	for _, dep := range b.host.Deps {
		switch used := cmp.Or(dep.Replace, dep); {
		case dep.Version == "(devel)":
		case dep.Path == module:
			version, weft = dep.Version, fmt.Sprintf("replace %s => %q\n", module, b.source)
		case used.Version != "(devel)" && used.Version != "":
			space += fmt.Sprintf("replace %s => %s %s\n", dep.Path, used.Path, used.Version)
		case filepath.IsAbs(used.Path):
			space += fmt.Sprintf("replace %s => %q\n", dep.Path, used.Path)
		}
	}
	files, err := moduleFiles(unique, b.source, version)
	return errors.Join(err, writeAll(filepath.Join(work, "src"), files), os.WriteFile(filepath.Join(work, "go.work"), []byte(space+weft), 0o644))
}

// toolchain leaves out the experiments that a version may end with.
func (b *builder) toolchain() string {
	version, _, _ := strings.Cut(b.host.GoVersion, "X:")
	return strings.TrimRight(version, " -")
}

// flags returns those of the host's that change what the compiler makes.
func (b *builder) flags() (flags []string) {
	for _, s := range b.host.Settings {
		switch s.Key {
		case "-pgo":
			if !filepath.IsAbs(s.Value) { // -trimpath has left only its name
				s.Value = filepath.Join(b.source, strings.TrimPrefix(b.host.Path, module), s.Value)
			}
			fallthrough
		case "-race", "-msan", "-asan", "-trimpath", "-tags", "-gcflags", "-asmflags":
			flags = append(flags, s.Key+"="+s.Value)
		}
	}
	return flags
}

// run runs the go command with the host's toolchain and variables, and without the user's flags.
func (b *builder) run(ctx context.Context, dir, workspace string, args ...string) ([]byte, error) {
	c := exec.CommandContext(ctx, "go", args...)
	c.Dir = dir
	c.Env = append(c.Environ(), "GOWORK="+workspace, "GOTOOLCHAIN="+b.toolchain(), "GOFLAGS=-buildvcs=false", "GOEXPERIMENT=")
	for _, s := range b.host.Settings {
		if strings.HasPrefix(s.Key, "GO") || strings.HasPrefix(s.Key, "CGO_") {
			c.Env = append(c.Env, s.Key+"="+s.Value)
		}
	}
	out, err := c.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("go %s failed:\n%s", args[0], strings.ReplaceAll(strings.TrimSpace(string(failure.Stderr)), "\t", "  "))
	} else if err != nil {
		return nil, fmt.Errorf("building a plugin needs Go and a C compiler: %w", err)
	}
	return out, nil
}
