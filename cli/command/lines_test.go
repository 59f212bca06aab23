package command

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"
	"unicode/utf8"
)

func TestSplit(t *testing.T) {
	for line, want := range map[string][]string{
		"":                      nil,
		" \t# all comment \"":   nil,
		" a\tb\u00a0c ":         {"a", "b", "c"},
		"a#b c":                 {"a"},
		`"a b" "#" ""# c`:       {"a b", "#", ""},
		`"a\"\\\n" c:\d\e it"s`: {"a\"\\\n", `c:\d\e`, `it"s`},
	} {
		if got, err := Split(nil, line); !slices.Equal(got, want) || err != nil {
			t.Errorf("%q gave %q and %v", line, got, err)
		}
	}
	// The last two would pass for two words, where a shell makes one.
	for _, line := range []string{`a "b`, `"a\"`, `"c:\data"`, `"a b".pcap`, `"a""b"`} {
		if got, err := Split(nil, line); err == nil {
			t.Errorf("%q gave %q", line, got)
		}
	}
}

// inert reports whether a terminal would do nothing with text but show it.
func inert(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(c rune) bool { return c != '\n' && !unicode.IsPrint(c) })
}

func FuzzQuote(f *testing.F) {
	for _, word := range []string{"", "a", "a b", "#", `"`, `a"b`, `\`, "é", "\x1b[2J", "\u009b", "\u202e", "\xff", "\u00a0", "\r\n", "\ufeff", `"a" #`} {
		f.Add(word)
	}
	f.Fuzz(func(t *testing.T, word string) {
		quoted := Quote(word)
		if got, err := Split(nil, quoted+" "+quoted); !slices.Equal(got, []string{word, word}) || err != nil {
			t.Errorf("%s came back as %q and %v", quoted, got, err)
		}
		if !inert(quoted) || strings.Contains(quoted, "\n") || !inert(Printable(word)) {
			t.Errorf("%q or %q can drive a terminal", quoted, Printable(word))
		}
		if inert(word) && Printable(word) != word {
			t.Errorf("harmless text became %q", Printable(word))
		}
		// Taken as a line, it can be written out again with the same meaning.
		words, _ := Split(nil, word)
		var line string
		for _, w := range words {
			line += Quote(w) + " "
		}
		if again, err := Split(nil, line); !slices.Equal(again, words) || err != nil {
			t.Errorf("%q became %q and %v", words, again, err)
		}
	})
}

func readLines(r io.Reader) (all []string, failedAt int, err error) {
	for lines := NewLines(r); ; {
		line, err := lines.Next()
		if err != nil {
			return all, lines.Number, err
		}
		all = append(all, line)
	}
}

func TestLineEndsAndEncodings(t *testing.T) {
	want := []string{"a", "", "é"}
	for name, text := range map[string]string{
		"LF":          "a\n\né\n",
		"no last end": "a\n\né",
		"CRLF":        "a\r\n\r\né\r\n",
		"CR":          "a\r\ré\r",
		"mixed":       "a\r\r\né\n",
		"UTF-8 mark":  "\xef\xbb\xbfa\n\né",
		"UTF-16LE":    "\xff\xfea\x00\r\x00\n\x00\r\x00\n\x00\xe9\x00",
		"UTF-16BE":    "\xfe\xff\x00a\x00\n\x00\n\x00\xe9",
	} {
		// A byte at a time parts each CR from its LF.
		for _, r := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			if got, _, err := readLines(r); !slices.Equal(got, want) || !errors.Is(err, io.EOF) {
				t.Errorf("%s gave %q and %v", name, got, err)
			}
		}
	}
}

func TestLongestLine(t *testing.T) {
	longest := strings.Repeat("x", MaxLine)
	for _, end := range []string{"\n", "\r\n", "\r"} {
		for _, extra := range []string{"x", longest} {
			got, at, err := readLines(strings.NewReader(longest + end + longest + extra + end))
			if len(got) != 1 || got[0] != longest || at != 2 || !strings.Contains(err.Error(), "longer than") {
				t.Errorf("with %q, %d lines, then at line %d: %v", end, len(got), at, err)
			}
		}
	}
}

func TestFailedReadGivesNoHalfLine(t *testing.T) {
	got, at, err := readLines(io.MultiReader(strings.NewReader("whole\npermit"), iotest.ErrReader(io.ErrClosedPipe)))
	if !slices.Equal(got, []string{"whole"}) || at != 2 || !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %q, then at line %d: %v", got, at, err)
	}
}
