package vector

import (
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAnInheritedPoolSharesMemoryAndNoBuffer(t *testing.T) {
	old, err := NewPool(5000)
	if err != nil {
		t.Fatal(err)
	}
	defer old.Close()
	memory, layout := old.Memory()
	if _, err := InheritPool(memory, Layout{9000, layout.Stride}); err == nil {
		t.Error("a wrong layout was accepted")
	}
	if memory, err = unix.Dup(memory); err != nil {
		t.Fatal(err)
	}
	heir, err := InheritPool(memory, layout)
	if err != nil {
		t.Fatal(err)
	}
	defer heir.Close()

	spare := old.Spare()
	heir.Stock(slices.Values(spare))
	for i, ours := range heir.Usage() {
		if theirs := old.Usage()[i]; ours.Free+theirs.Free != ours.Total || ours.Free < theirs.Free || theirs.Free == 0 {
			t.Errorf("the heir has %+v, and the old pool %+v", ours, theirs)
		}
	}
	old.Frames()[spare[0]] = 42
	if heir.Frames()[spare[0]] != 42 {
		t.Error("the memory is not shared")
	}
	heir.Stock(heir.Except(spare))
	if ours, theirs := heir.Usage(), old.Spare(); ours[0].Free != 5000 || ours[2].Free != ours[2].Total ||
		slices.ContainsFunc(theirs, func(b Buffer) bool { return slices.Contains(spare, b) }) {
		t.Errorf("in the end the heir has %+v", ours)
	}
}
