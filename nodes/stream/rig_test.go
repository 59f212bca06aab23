package stream_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

// udp returns a frame whose IP length is so many bytes.
func udp(src, dst string, bytes int) []byte {
	ip := packets.Between(src, dst)
	if ip.Six() {
		bytes -= 20
	}
	return ip.UDP(make([]byte, bytes-28))
}

// cells prints the named fields of each row, with times cut to their minutes and seconds.
func cells(rows []map[string]json.RawMessage, fields string) (lines []string) {
	for _, r := range rows {
		var line []string
		for _, field := range strings.Fields(fields) {
			if text := strings.Trim(string(r[field]), `"`); text != "" {
				line = append(line, strings.TrimSuffix(strings.TrimPrefix(text, "2023-11-14T22:"), "Z"))
			}
		}
		lines = append(lines, strings.Join(line, " "))
	}
	return lines
}

func shown(r *kit.Router, command, fields string) []string {
	return cells(kit.Rows[map[string]json.RawMessage](r, command), fields)
}

func written(t *testing.T, path, fields string) []string {
	t.Helper()
	var rows []map[string]json.RawMessage
	text := strings.ReplaceAll(strings.TrimSpace(read(t, path)), "\n", ",")
	if err := json.Unmarshal(fmt.Appendf(nil, "[%s]", text), &rows); err != nil {
		t.Fatal(err)
	}
	return cells(rows, fields)
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func want(t *testing.T, got []string, lines ...string) {
	t.Helper()
	if !slices.Equal(got, lines) {
		t.Errorf("got\n\t%s\nwant\n\t%s", strings.Join(got, "\n\t"), strings.Join(lines, "\n\t"))
	}
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}
