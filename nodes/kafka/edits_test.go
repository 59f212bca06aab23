package kafka

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestEditsLeadFromOneTextToTheOther(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	line := func() string {
		return fmt.Sprint([]string{"", "-- ", "++ ", "@@ "}[random.IntN(4)], random.IntN(20), "\n")
	}
	for range 3000 {
		var before []string
		for range random.IntN(60) {
			before = append(before, line())
		}
		after := slices.Clone(before)
		for range random.IntN(6) {
			at := random.IntN(len(after) + 1)
			after = slices.Replace(after, at, min(at+random.IntN(3), len(after)), []string{line(), line()}[:random.IntN(3)]...)
		}
		got := slices.Clone(before)
		for _, e := range editsBetween([]byte(strings.Join(before, "")), []byte(strings.Join(after, ""))) {
			if e.Op == "add" {
				got = slices.Insert(got, e.Line-1, e.Text+"\n")
			} else if got[e.Line-1] == e.Text+"\n" {
				got = slices.Delete(got, e.Line-1, e.Line)
			}
		}
		if !slices.Equal(got, after) {
			t.Fatalf("from %q came %q, not %q", before, got, after)
		}
	}
}
