package table

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"weft/cli/command"
	"weft/dataplane/control"
)

// The limits of a file.
const (
	MaxPrefixes = 2_000_000
	maxBytes    = 256 << 20
	maxCell     = 1024
	maxTitle    = 100 // lines above the header
)

// sheet is what a file says.
type sheet struct {
	rows     []sheetRow
	prefixes map[netip.Prefix]int // the row of each
	ended    bool                 // its last line has a line end
}

type sheetRow struct {
	line  int
	cells []string
}

// fieldName makes the likes of "Customer Name" into customer_name.
func fieldName(heading string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(heading), func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }), "_")
}

// header is where the wanted columns are. The key's is first.
type header struct {
	places []int
	cells  []string
	above  int // lines
}

// findHeader returns a reader that has just read the first line that names all columns, by any separator.
func (d *definition) findHeader(text string) (*csv.Reader, header, error) {
	wanted := append([]string{d.key}, d.columns...)
	missing := wanted
	for above := 0; above <= maxTitle && text != ""; above++ {
		for _, separator := range ",;\t|" {
			r := csv.NewReader(strings.NewReader(text))
			r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = separator, -1, separator != '\t'
			cells, _ := r.Read() // a title need not be CSV
			h, lacks := header{cells: cells, above: above}, []string{}
			for _, name := range wanted {
				is := func(cell string) bool { return fieldName(cell) == name }
				at := slices.IndexFunc(cells, is)
				if h.places = append(h.places, at); at < 0 {
					lacks = append(lacks, name)
				} else if slices.ContainsFunc(cells[at+1:], is) {
					return nil, h, fmt.Errorf("%s has the column %s twice", command.Quote(d.path), name)
				}
			}
			if len(lacks) == 0 {
				return r, h, nil
			} else if len(lacks) < len(missing) {
				missing = lacks
			}
		}
		_, text, _ = strings.Cut(text, "\n")
	}
	return nil, header{}, fmt.Errorf("%s has no header that names the column %s", command.Quote(d.path), strings.Join(missing, " or "))
}

func (d *definition) parse(data []byte) (*sheet, error) {
	data, _, err := transform.Bytes(textunicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	r, h, err := d.findHeader(text)
	if err != nil {
		return nil, err
	}
	s := &sheet{prefixes: map[netip.Prefix]int{}, ended: strings.HasSuffix(text, "\n")}
	for {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, control.Position{File: d.path, Line: h.above + bad.StartLine}.Wrap(bad.Err)
		}
		line, _ := r.FieldPos(0)
		if err := s.add(h, cells, h.above+line); err != nil {
			return nil, control.Position{File: d.path, Line: h.above + line}.Wrap(err)
		}
	}
	if len(s.prefixes) == 0 {
		return nil, fmt.Errorf("%s lists no prefix", command.Quote(d.path))
	}
	return s, nil
}

func filled(cell string) bool { return strings.TrimSpace(cell) != "" }

func (s *sheet) add(h header, cells []string, line int) error {
	switch {
	case !slices.ContainsFunc(cells, filled), slices.Equal(cells, h.cells):
		return nil
	case len(cells) <= slices.Max(h.places), slices.ContainsFunc(cells[min(len(h.cells), len(cells)):], filled):
		return fmt.Errorf("the row has %d cells, and the header %d", len(cells), len(h.cells))
	}
	r := sheetRow{line: line}
	for _, at := range h.places[1:] {
		cell := strings.TrimSpace(cells[at])
		if r.cells = append(r.cells, cell); !utf8.ValidString(cell) {
			return fmt.Errorf("%.80q is not UTF-8; save the file as CSV UTF-8", cell)
		} else if len(cell) > maxCell {
			return fmt.Errorf("a cell is longer than %d bytes", maxCell)
		}
	}
	s.rows = append(s.rows, r)
	for word := range strings.FieldsFuncSeq(cells[h.places[0]], func(c rune) bool { return unicode.IsSpace(c) || c == ',' || c == ';' }) {
		v, err := command.Parse("prefix", word)
		if err != nil {
			return err
		}
		earlier, known := s.prefixes[v.Prefix]
		if known && !slices.Equal(s.rows[earlier].cells, r.cells) {
			return fmt.Errorf("line %d gives %v to another", s.rows[earlier].line, v.Prefix)
		} else if s.prefixes[v.Prefix] = len(s.rows) - 1; len(s.prefixes) > MaxPrefixes {
			return fmt.Errorf("a table has at most %d prefixes", MaxPrefixes)
		}
	}
	return nil
}
