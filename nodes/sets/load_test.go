package sets_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weft/test/kit"
)

func TestLoad(t *testing.T) {
	const old = "192.0.2.0/24"
	for name, c := range map[string]struct{ file, want, cause string }{
		"replaces":        {"10.0.0.0/8\n::1", "10.0.0.0/8 ::1/128", ""},
		"comments":        {"# list\n; of hosts\n\n\t10.0.0.1 ; SBL1\n10.0.0.2#two\n", "10.0.0.1/32 10.0.0.2/32", ""},
		"from Windows":    {"\ufeff10.0.0.1\r\n10.0.0.2\r\n", "10.0.0.1/32 10.0.0.2/32", ""},
		"repeats":         {"10.0.0.1\n10.0.0.1/32", "10.0.0.1/32", ""},
		"a bad line":      {"10.0.0.1\n\n<html>", old, "list:3: "},
		"two on a line":   {"10.0.0.1 10.0.0.2", old, "list:1: "},
		"an open quote":   {"\"10.0.0.1", old, "list:1: "},
		"host bits":       {"10.0.0.1/8", old, "bits set"},
		"the wrong kind":  {"80", old, "list:1: set s holds addresses, not ports"},
		"an endless line": {strings.Repeat("1", 100_000), old, "longer than"},
		"empty":           {"", old, "lists nothing"},
		"only comments":   {"# moved\n", old, "lists nothing"},
	} {
		t.Run(name, func(t *testing.T) {
			r := kit.New(t, "firewall set add s "+old+"\nfirewall add permit src set s stateless", kit.Options{})
			_, err := r.Try("firewall set load s " + written(t, c.file))
			if (err == nil) != (c.cause == "") || err != nil && !strings.Contains(err.Error(), c.cause) {
				t.Errorf("got %v, want an error with %q", err, c.cause)
			}
			if got := strings.Join(members(r, "s"), " "); got != c.want || running(r, "s").HasAddress([]byte{192, 0, 2, 1}) != (got == old) {
				t.Errorf("the members are %q, want %q, and the running set to agree", got, c.want)
			}
		})
	}
}

func written(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "list")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLoadMakesASet(t *testing.T) {
	r := kit.New(t, "firewall set load web "+written(t, "443\n80-81\n")+"\nfirewall set del web 443", kit.Options{})
	if got := strings.Join(members(r, "web"), " "); got != "80-81" {
		t.Errorf("the members are %q", got)
	}
	for _, path := range []string{written(t, "80\n::1"), t.TempDir(), filepath.Join(t.TempDir(), "missing")} {
		if _, err := r.Try("firewall set load new " + path); err == nil || running(r, "new") != nil {
			t.Errorf("%s gave %v", path, err)
		}
	}
}

// A rule that names the set has an error of its own only if the set is truly missing.
func TestBadListIsOneError(t *testing.T) {
	r := kit.New(t, "firewall set create s addresses", kit.Options{})
	_, err := r.Try("firewall set load s " + written(t, "<html>") + "\nfirewall add permit src set s")
	if err == nil || strings.Contains(err.Error(), "no set") {
		t.Errorf("got %v", err)
	}
}
