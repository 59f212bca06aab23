// Package needs skips tests that this machine cannot run, and notes each for `make test` to name.
package needs

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"weft/bpf"
	"weft/test/lab"
)

// Root skips the test unless it can make network namespaces and use AF_XDP.
func Root(t *testing.T) {
	t.Helper()
	host, err := lab.NewHost()
	if err != nil {
		skip(t, "root")
	}
	_ = host.Close()
	if bpf.Probe() != nil {
		skip(t, "AF_XDP")
	}
}

// Programs skips the test unless the programs are installed.
func Programs(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil {
			skip(t, name)
		}
	}
}

func skip(t *testing.T, lack string) {
	t.Helper()
	if path := os.Getenv("WEFT_SKIPS"); path != "" {
		notes, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			t.Fatal(err)
		}
		defer notes.Close()
		test, _, _ := strings.Cut(t.Name(), "/")
		fmt.Fprintln(notes, lack, test)
	}
	t.Skip("it needs", lack)
}
