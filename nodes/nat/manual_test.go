package nat_test

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

func TestTheManualNamesTestsThatExist(t *testing.T) {
	manual, err := os.ReadFile("../../docs/nat.md")
	if err != nil {
		t.Fatal(err)
	}
	var sources []byte
	paths, _ := filepath.Glob("*_test.go") // the pattern is sound
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		sources = append(sources, source...)
	}
	names := regexp.MustCompile("`(Test\\w+)`").FindAllSubmatch(manual, -1)
	for _, name := range names {
		if !bytes.Contains(sources, []byte("\nfunc "+string(name[1])+"(t *testing.T)")) {
			t.Errorf("there is no %s", name[1])
		}
	}
	if len(names) < 50 {
		t.Errorf("the manual names only %d tests", len(names))
	}
}
