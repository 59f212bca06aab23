package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"weft/test/needs"
)

func TestDemo(t *testing.T) {
	t.Parallel()
	demo := filepath.Join(openDir(t), "demo")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", demo, "weft/examples/demo").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	must(t, os.Chmod(demo, 0o755))
	run := func(t *testing.T, l launch, parts ...string) {
		t.Helper()
		c := exec.CommandContext(patiently(t), demo, binary)
		l.prepare(c)
		out, err := c.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		wantText(t, string(out), append(parts, "no-telnet", "NS_PER_PACKET", "REPLY_PACKETS")...)
	}
	t.Run("live", func(t *testing.T) {
		needs.Root(t)
		run(t, launch{}, "arrived intact", "refused by the firewall")
	})
	t.Run("capture", func(t *testing.T) {
		l := launch{env: []string{"TMPDIR=" + openDir(t)}}
		if os.Getuid() == 0 {
			l.user = asNobody()
		}
		run(t, l, "This runs on a capture")
	})
}
