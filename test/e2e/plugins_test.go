package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"weft/test/lab"
	"weft/test/needs"
	"weft/test/packets"
)

// compile runs a program that compiles Go, which takes minutes when the cache is cold and the machine busy.
func compile(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 12*patience)
	defer cancel()
	c := exec.CommandContext(ctx, program, args...)
	c.Dir, c.Env = dir, append(os.Environ(), env...)
	out, err := c.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return string(out)
}

// building lets the first build fill the cache for the rest.
var building sync.Mutex

// probe returns an edition of testdata/probe, which is built once, in a module outside the checkout.
func probe(t *testing.T, edition string) string {
	t.Helper()
	if needs.Programs(t, "gcc"); testing.Short() {
		t.Skip("a plugin compiles all of weft once more")
	}
	building.Lock()
	defer building.Unlock()
	path := filepath.Join(filepath.Dir(binary), "probe-"+edition+".so")
	if _, err := os.Stat(path); err != nil {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, os.DirFS("testdata/probe")), os.WriteFile(dir+"/go.mod", []byte("module probe\ngo 1.26\n"), 0o644), os.Mkdir(dir+"/edition", 0o755),
			os.WriteFile(dir+"/edition/name.go", fmt.Appendf(nil, "package edition\nconst Name = %q\n", edition), 0o644))
		compile(t, dir, nil, binary, "plugin", "build", "-o", path)
	}
	return path
}

// safeDir makes a directory that weft loads plugins from, whatever the umask.
func safeDir(t *testing.T) string {
	t.Helper()
	dir := openDir(t)
	must(t, os.Chmod(dir, 0o755))
	return dir
}

// install overwrites a file in place, as cp does.
func install(t *testing.T, path string, content []byte) string {
	t.Helper()
	must(t, os.WriteFile(path, content, 0o644))
	return path
}

func (d *daemon) mappedPlugins() (n int) {
	for line := range strings.Lines(string(read(d.t, fmt.Sprintf("/proc/%d/maps", d.Process.Pid)))) {
		if strings.Contains(line, "weft-plugin-") && strings.Contains(line, "r-xp") {
			n++
		}
	}
	return n
}

func TestPluginLoadsAreConfiguration(t *testing.T) {
	t.Parallel()
	one, two := read(t, probe(t, "one")), read(t, probe(t, "two"))
	path, scratch := install(t, safeDir(t)+"/probe.so", one), safeDir(t)
	d := launch{env: []string{"TMPDIR=" + scratch}}.start(t, "plugin load "+path+"\nset probe faulty\ngraph add p probe\n")
	first, config := d.ctl("show probe").succeeds(), d.ctl("show config").succeeds()
	if wantText(t, first, "edition one"); !strings.HasPrefix(config, "plugin load "+path+" # probe, build ") {
		t.Error(config)
	}
	for _, again := range []string{"plugin load " + probe(t, "one"), "config apply", "config apply " + file(t, "shown", config)} {
		if got := d.script(again, "show probe").succeeds(); got != first {
			t.Errorf("after %s, the feature is %s and not %s", again, got, first)
		}
	}

	install(t, path, two)
	wantText(t, d.ctl("config diff").succeeds(), "plugin load")
	for _, replace := range []string{"plugin load " + path, "config apply"} {
		wantText(t, d.script(replace, "show probe", "show config").succeeds(), "edition two", "set probe faulty")
		if d.ctl("config rollback").succeeds(); d.ctl("show probe").succeeds() != first || d.ctl("show config").succeeds() != config {
			t.Errorf("%s is not rolled back", replace)
		}
	}
	d.ctl("config save").fails("holds build")
	weft(t, "run", "--takeover", "--socket", d.Socket).fails("holds build")
	if left, _ := os.ReadDir(scratch); d.mappedPlugins() != 2 || len(left) > 0 {
		t.Errorf("two builds have left %d mappings, and the files %v", d.mappedPlugins(), left)
	}

	d.ctl("plugin unload probe").fails("still in use: set probe faulty")
	d.script("set probe sound", "plugin unload probe").fails("no type or group probe")
	d.script("set probe sound", "graph remove p", "plugin unload probe").succeeds()
	d.ctl("show probe").fails("unexpected")
	d.ctl("plugin unload probe").fails("there is no plugin probe")
}

func TestBadPluginsAreRefusedAndHarmNothing(t *testing.T) {
	t.Parallel()
	good, dir := read(t, probe(t, "one")), safeDir(t)
	loose := install(t, dir+"/loose.so", good)
	must(t, os.Chmod(loose, 0o664), syscall.Mkfifo(dir+"/pipe.so", 0o644))
	// Built by hand, against a package of weft's that has changed.
	source, err := filepath.Abs("../../cli/command/result.go")
	must(t, err)
	overlay := fmt.Sprintf(`{"Replace": {%q: %q}}`, source, file(t, "result.go", string(read(t, source))+"\nfunc Novel() {}\n"))
	compile(t, ".", nil, "go", "build", "-buildvcs=false", "-buildmode=plugin", fmt.Sprint("-race=", raced()), "-overlay", file(t, "overlay", overlay),
		"-o", dir+"/stale.so", file(t, "stale.go", "package main\nimport _ \"weft/cli/command\"\n"))
	must(t, os.Chmod(dir+"/stale.so", 0o644))
	refusals := map[string]string{
		loose:                    "others can write to " + loose,
		file(t, "open.so", good): "others can write to",
		dir + "/pipe.so":         "not a regular file",
		dir + "/stale.so":        "another version of package weft/cli/command than weft; build it again",
		binary:                   "not a whole Go plugin",
		probe(t, "bad-init"):     "it panicked: in init",
		probe(t, "bad-feature"):  "it panicked: in Feature",

		install(t, dir+"/cut.so", good[:len(good)/2]): "not a whole Go plugin",
	}
	d := start(t, "")
	for path, why := range refusals {
		d.ctl("plugin load " + path).fails(why)
		d.ctl("plugin load " + path).fails(why)
	}
	wantText(t, d.script("plugin load "+probe(t, "one"), "show probe").succeeds(), "edition one")
	if d.mappedPlugins() != 3 {
		t.Errorf("%d plugins are mapped, want the good one and those that panicked", d.mappedPlugins())
	}
}

func TestPluginDirectory(t *testing.T) {
	t.Parallel()
	dir, config := safeDir(t), "graph add p probe\n"
	install(t, dir+"/probe.so", read(t, probe(t, "one")))
	install(t, dir+"/notes.txt", nil)
	weft(t, "check", file(t, "conf", config)).fails("probe")
	weft(t, "check", "--plugin-dir", dir, file(t, "conf", config)).succeeds()
	wantText(t, weft(t, "replay", "--plugin-dir", dir, file(t, "empty.pcap", packets.Capture()), "-e", "show probe").succeeds(), "edition one")

	newer := probe(t, "two")
	d := start(t, config, "--plugin-dir", dir)
	wantText(t, d.script("config apply", "show plugins").succeeds(), "probe", "--plugin-dir")
	d.ctl("plugin unload probe").fails("is from --plugin-dir")
	wantText(t, d.script("plugin load "+newer, "show probe").succeeds(), "edition two")
	wantText(t, d.script("plugin unload probe", "show probe").succeeds(), "edition one")

	install(t, dir+"/second.so", read(t, newer))
	weft(t, "check", "--plugin-dir", dir, file(t, "conf", config)).fails("already a feature named probe")
}

func TestScaffoldPassesItsTestAndLoads(t *testing.T) {
	t.Parallel()
	probe(t, "one")
	in := launch{dir: safeDir(t)}
	in.weft(t, "plugin", "new", "Bad_Name").fails("cannot name a plugin")
	in.weft(t, "plugin", "new", "trim", "--source", in.dir).fails("weft's source is not in " + in.dir)
	in.weft(t, "plugin", "build").fails("not in a Go module")
	in.weft(t, "plugin", "new", "trim").succeeds()
	in.weft(t, "plugin", "new", "trim").fails("exists")
	wantText(t, compile(t, in.dir+"/trim", nil, "go", "test", "-v", fmt.Sprint("-race=", raced())), "PASS: TestLongFramesAreDropped")
	compile(t, in.dir, nil, binary, "plugin", "build", "trim")
	in.weft(t, "check", file(t, "conf", "plugin load trim/trim.so\nset trim limit 99\ngraph add t trim\n")).succeeds()

	install(t, in.dir+"/trim/more.go", []byte("package main\n\nvar _ = missing\n"))
	in.weft(t, "plugin", "build", "trim").fails("trim/more.go:3:9: undefined: missing")
}

func TestWeftAsALibraryWithoutCgo(t *testing.T) {
	t.Parallel()
	dir := safeDir(t) + "/own"
	weft(t, "plugin", "new", dir).succeeds() // for its go.mod
	must(t, os.Remove(dir+"/plugin.go"), os.Remove(dir+"/plugin_test.go"))
	install(t, dir+"/main.go", read(t, "../../examples/library/main.go"))
	compile(t, dir, []string{"CGO_ENABLED=0"}, "go", "build", "-buildvcs=false", "-o", "own")
	compile(t, dir, nil, "./own", "check", file(t, "conf", lab.Routing+outbound+"graph add q quota 1000 port 53\ngraph insert q before ip4-rewrite\n"))
	for _, args := range [][]string{{"check", file(t, "conf", "plugin load any.so")}, {"plugin", "build"}} {
		out, _ := exec.CommandContext(patiently(t), dir+"/own", args...).CombinedOutput()
		wantText(t, string(out), "built without cgo", "install a C compiler")
	}
}

func TestPluginIsReplacedAndPanicsWhileOtherTrafficGoesOn(t *testing.T) {
	t.Parallel()
	one, two := read(t, probe(t, "one")), read(t, probe(t, "two"))
	n := newNetwork(t, 2)
	d := n.route(outbound, "--workers", "2")
	path := install(t, safeDir(t)+"/probe.so", one)
	client, server := n.listenUDP(n.Client, lab.Client6), n.listenUDP(n.Server, lab.Server6)
	wantPassage := func(word string) {
		t.Helper()
		if got, _ := exchange(t, client, server, server.LocalAddr(), []byte(word)); !bytes.Equal(got, []byte(word)) {
			t.Errorf("%q arrived, want %q", got, word)
		}
	}
	n.wantTraffic()
	n.underTraffic(func() {
		d.script("plugin load "+path, "set probe faulty", "graph add p probe", "graph insert p before ip6-rewrite").succeeds()
		wantPassage("through the first build")
		d.ctl("plugin load " + install(t, path, two)).succeeds()
		eventually(t, func() error {
			_, err := client.WriteTo([]byte("lost"), server.LocalAddr())
			if drops := d.ctl("show errors").succeeds(); !strings.Contains(drops, "taken out") {
				return errors.Join(errors.New(drops), err)
			}
			return nil
		})
		d.ctl("plugin load " + install(t, path, one)).succeeds()
		wantPassage("through the first build again")
	})
	d.stopped = true // its log has a panic
	must(t, d.Stop(syscall.SIGTERM))
	wantText(t, d.Log(), "node panicked", "as told", "probe.go:", "node taken out")
}

// A package outside the plugin's directory keeps its path, and so is loaded once for all builds.
func TestPackagesThatPluginsShare(t *testing.T) {
	t.Parallel()
	probe(t, "one")
	dir, d := safeDir(t), start(t, "")
	must(t, os.Mkdir(dir+"/plugin", 0o755), os.Mkdir(dir+"/shaky", 0o755), os.Mkdir(dir+"/steady", 0o755))
	install(t, dir+"/go.mod", []byte("module sharing\ngo 1.26\n"))
	load := func(library, code string) outcome {
		install(t, dir+"/"+library+"/code.go", []byte("package "+library+"\n"+code))
		install(t, dir+"/plugin/main.go", []byte("package main\nimport _ \"sharing/"+library+"\"\n"))
		compile(t, dir, nil, binary, "plugin", "build", "plugin")
		return d.ctl("plugin load " + dir + "/plugin/plugin.so")
	}
	load("steady", "var A int").fails("it has no `func Feature() control.Feature`")
	load("steady", "var B int").fails("an earlier plugin brought another version of package sharing/steady")
	load("shaky", "func init() { panic(1) }").fails("it panicked: 1")
	load("shaky", "func init() { panic(1) }").fails("package sharing/shaky has panicked in its init")
}
