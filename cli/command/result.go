package command

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Result is what a command has to say, in two forms. Either may be produced as it is written.
type Result struct {
	Text func(io.Writer) error
	JSON func(io.Writer) error // one document, on one line
	// Readings is set for a [Table].
	Readings func() (Readings, error)
}

// Document is a result whose JSON is that of a value.
func Document[T any](value T, text func(io.Writer) error) Result {
	return Result{Text: text, JSON: func(w io.Writer) error {
		encoded, err := encode(&value)
		if err == nil {
			_, err = w.Write(append(encoded, '\n'))
		}
		return err
	}}
}

// encode returns JSON that cannot drive a terminal. Package json escapes only ASCII's first controls.
func encode[T any](value *T) ([]byte, error) {
	encoded, err := json.Marshal(value)
	if !slices.ContainsFunc(encoded, func(b byte) bool { return b > '~' }) {
		return encoded, err
	}
	var escaped []byte
	for _, c := range string(encoded) {
		if unicode.IsPrint(c) {
			escaped = utf8.AppendRune(escaped, c)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, c) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped, nil
}

// Done is the result of a command that has nothing to say.
func Done() Result {
	return Document(struct {
		OK bool `json:"ok"`
	}{true}, func(io.Writer) error { return nil })
}

// Table is a result with one struct to a row. Its JSON tags name the columns; the tag `table:"-"`
// keeps a field out of the text. Rows are written as they come, so there may be millions.
func Table[T any](rows iter.Seq[T]) Result {
	return Result{
		Text: func(w io.Writer) error { return writeTable(w, rows) },
		JSON: func(w io.Writer) error { return writeArray(w, rows) },

		Readings: func() (Readings, error) { return readings(rows) },
	}
}

func writeArray[T any](w io.Writer, rows iter.Seq[T]) error {
	out := bufio.NewWriterSize(w, 64<<10)
	out.WriteByte('[')
	separator := ""
	for row := range rows {
		encoded, err := encode(&row)
		if err != nil {
			return err
		}
		out.WriteString(separator)
		if _, err := out.Write(encoded); err != nil {
			return err
		}
		separator = ","
	}
	out.WriteString("]\n")
	return out.Flush()
}

// rowsAligned is how many rows are held in order to align their columns.
const rowsAligned = 2000

func writeTable[T any](w io.Writer, rows iter.Seq[T]) error {
	var fields []int
	var header []string
	for field := range reflect.TypeFor[T]().Fields() {
		if field.IsExported() && field.Tag.Get("table") != "-" {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			fields, header = append(fields, field.Index[0]), append(header, strings.ToUpper(name))
		}
	}
	out := bufio.NewWriterSize(w, 64<<10)
	aligned := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(aligned, strings.Join(header, "\t"))
	row, count := new(T), 0
	value := reflect.ValueOf(row).Elem()
	var line []byte
	for *row = range rows {
		line = line[:0]
		for _, field := range fields {
			line = append(appendCell(line, value.Field(field)), '\t')
		}
		line[len(line)-1] = '\n'
		if _, err := aligned.Write(line); err != nil {
			return err
		}
		if count++; count%rowsAligned == 0 {
			if err := aligned.Flush(); err != nil {
				return err
			}
		}
	}
	if err := aligned.Flush(); err != nil {
		return err
	}
	return out.Flush()
}

// appendCell appends a value as text that keeps to its own row and column. The usual types make no garbage.
func appendCell(line []byte, v reflect.Value) []byte {
	var text string
	switch value := v.Addr().Interface().(type) {
	case *uint64, *uint32, *uint16:
		return strconv.AppendUint(line, v.Uint(), 10)
	case *float64:
		return strconv.AppendFloat(line, *value, 'f', 2, 64)
	case *time.Time:
		return value.UTC().AppendFormat(line, "2006-01-02T15:04:05.000Z")
	case *netip.Addr:
		if value.IsValid() {
			return value.WithZone("").AppendTo(line)
		}
	case *[]string:
		text = strings.Join(*value, ", ")
	case *string:
		text = *value
	default:
		text = fmt.Sprint(v.Interface())
	}
	return append(line, cmp.Or(Printable(strings.ReplaceAll(text, "\n", " ")), "-")...)
}
