package kafka

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// edit adds or removes a line. Lines count from 1, in the text as the edits before have left it.
type edit struct {
	Op   string `json:"op"`
	Line int    `json:"line"`
	Text string `json:"text"`
}

// editsBetween compares texts of whole lines.
func editsBetween(before, after []byte) (edits []edit) {
	before, after, skipped := trimCommon(before, after)
	line, inHunk := 0, false // line is the last that is as it will be
	for text := range strings.Lines(string(diff.Diff("", before, "", after))) {
		switch text = strings.TrimSuffix(text, "\n"); {
		case text[0] == '@':
			var from, count int
			_, _ = fmt.Sscanf(text, "@@ -%d,%d +%d,%d", new(int), new(int), &from, &count)
			if line, inHunk = skipped+from, true; count > 0 {
				line--
			}
		case !inHunk:
		case text[0] == '-':
			edits = append(edits, edit{"remove", line + 1, text[1:]})
		case text[0] == '+':
			line++
			edits = append(edits, edit{"add", line, text[1:]})
		default:
			line++
		}
	}
	return edits
}

// trimCommon takes off the lines that both texts start and end with, which is most of a large
// configuration. It returns how many there were at the start.
func trimCommon(a, b []byte) (restA, restB []byte, skipped int) {
	for line := range bytes.Lines(a) {
		if !bytes.HasPrefix(b, line) {
			break
		}
		a, b, skipped = a[len(line):], b[len(line):], skipped+1
	}
	for len(a) > 0 && len(b) > 0 {
		lastA, lastB := bytes.LastIndexByte(a[:len(a)-1], '\n')+1, bytes.LastIndexByte(b[:len(b)-1], '\n')+1
		if !bytes.Equal(a[lastA:], b[lastB:]) {
			break
		}
		a, b = a[:lastA], b[:lastB]
	}
	return a, b, skipped
}
