package plugins

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weft/test/needs"
)

// tree makes directories of three modes, each with a file and with links.
func tree(t *testing.T) (at func(string) string) {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	at = func(name string) string { return root + "/" + name }
	err = errors.Join(err, os.Chmod(root, 0o700))
	for dir, mode := range map[string]fs.FileMode{"safe": 0o755, "open": 0o777, "group": 0o775, "sticky": 0o777 | fs.ModeSticky} {
		err = errors.Join(err, os.MkdirAll(at(dir+"/sub"), 0o755), os.Chmod(at(dir), mode),
			os.WriteFile(at(dir+"/sub/p.so"), nil, 0o644), os.WriteFile(at(dir+"/loose.so"), nil, 0o644), os.Chmod(at(dir+"/loose.so"), 0o646),
			os.Symlink("../safe/sub/p.so", at(dir+"/to-safe")), os.Symlink(at("open/sub"), at(dir+"/to-open")), os.Symlink("loop", at(dir+"/loop")))
	}
	if err != nil {
		t.Fatal(err)
	}
	return at
}

func TestOnlyWhatOthersCannotChangeIsTrusted(t *testing.T) {
	at := tree(t)
	for name, want := range map[string]string{"safe/sub/p.so": "safe/sub/p.so", "sticky/sub/p.so": "sticky/sub/p.so", "sticky/to-safe": "safe/sub/p.so"} {
		if got, err := trusted(at(name)); got != at(want) || err != nil {
			t.Errorf("%s leads to %s, %v", name, got, err)
		}
	}
	for name, want := range map[string]string{
		"safe/loose.so":     "others can write to " + at("safe/loose.so;"),
		"open/sub/p.so":     "others can write to " + at("open;"),
		"group/sub/p.so":    "others can write to " + at("group;"),
		"open/to-safe":      "others can write to " + at("open;"),
		"safe/to-open/p.so": "others can write to " + at("open;"),
		"safe/loop":         "too many symbolic links",
		"safe/none":         "no such file",
	} {
		if _, err := trusted(at(name)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v, want %s", name, err, want)
		}
	}
}

func TestWhatAnotherUserOwnsIsRefused(t *testing.T) {
	needs.Root(t)
	for _, owned := range []string{"sticky/to-safe", "sticky", "safe/sub", "safe/sub/p.so"} {
		at := tree(t)
		if err := os.Lchown(at(owned), 65534, -1); err != nil {
			t.Fatal(err)
		}
		if _, err := trusted(at("sticky/to-safe")); !strings.Contains(fmt.Sprint(err), at(owned)+" belongs to user 65534") {
			t.Errorf("%s gives %v", owned, err)
		}
	}
}
