package command

import (
	"encoding/json"
	"errors"
	"io"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"
)

func printed(t *testing.T, form func(io.Writer) error) string {
	t.Helper()
	var out strings.Builder
	if err := form(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTable(t *testing.T) {
	type row struct {
		Name   string     `json:"name,omitempty"`
		Cost   float64    `json:"cost"`
		Tags   []string   `json:"tags"`
		Detail int        `json:"detail" table:"-"`
		Via    netip.Addr `json:"via"`
		At     time.Time  `json:"at"`
	}
	via, at := netip.MustParseAddr("::1"), time.Unix(0, 5e6).In(time.FixedZone("east", 3600))
	for _, c := range []struct {
		rows       []row
		text, json string
	}{
		{nil, "NAME  COST  TAGS  VIA  AT\n", "[]\n"},
		{
			[]row{{"longer", 1.5, []string{"a", "b"}, 7, via, at}, {Via: via, At: at.UTC()}},
			"NAME    COST  TAGS  VIA  AT\n" +
				"longer  1.50  a, b  ::1  1970-01-01T00:00:00.005Z\n" +
				"-       0.00  -     ::1  1970-01-01T00:00:00.005Z\n",
			`[{"name":"longer","cost":1.5,"tags":["a","b"],"detail":7,"via":"::1","at":"1970-01-01T01:00:00.005+01:00"},` +
				`{"cost":0,"tags":null,"detail":0,"via":"::1","at":"1970-01-01T00:00:00.005Z"}]` + "\n",
		},
	} {
		table := Table(slices.Values(c.rows))
		if text, doc := printed(t, table.Text), printed(t, table.JSON); text != c.text || doc != c.json {
			t.Errorf("got\n%s%s\nwant\n%s%s", text, doc, c.text, c.json)
		}
	}
}

type (
	label   string
	speaker string
)

func (s speaker) String() string { return string(s) }

func TestResultsCannotDriveATerminal(t *testing.T) {
	const hostile = "\x1b[2J\x7f\u009b\u202e\U000e0001\t\r\nforged é"
	type row struct {
		Plain   string
		Named   label
		Speaker speaker
		List    [1]string
	}
	want := row{hostile, hostile, hostile, [1]string{hostile}}
	table := Table(slices.Values([]row{want}))
	if text := printed(t, table.Text); !inert(text) || strings.Count(text, "\n") != 2 || strings.Count(text, "forged é") != 4 {
		t.Errorf("the table is %q", text)
	}
	for _, result := range []Result{table, Document([]row{want}, nil)} {
		var got []row
		doc := printed(t, result.JSON)
		if err := json.Unmarshal([]byte(doc), &got); err != nil || !slices.Equal(got, []row{want}) || !inert(doc) || strings.Count(doc, "\n") != 1 {
			t.Errorf("the JSON is %q: %v", doc, err)
		}
	}
}

func TestEndlessTableStopsWhenItsReaderLeaves(t *testing.T) {
	type row struct{ A, B int }
	table := Table(func(yield func(row) bool) {
		for n := 0; yield(row{n, n}); n++ {
			if n == 1_000_000 {
				t.Fatal("it goes on")
			}
		}
	})
	reader, writer := io.Pipe()
	_ = reader.Close()
	if text, doc := table.Text(writer), table.JSON(writer); !errors.Is(text, io.ErrClosedPipe) || !errors.Is(doc, io.ErrClosedPipe) {
		t.Errorf("got %v and %v", text, doc)
	}
}
