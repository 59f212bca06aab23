// Package sinks gives the rows of streams to files and to the log.
package sinks

import (
	"bytes"
	"encoding/csv"
	"strconv"
	"strings"
	"unicode"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/stream"
	"weft/nodes/stream/row"
)

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{Name: "Stream sinks", Settings: &stream.Extensions{Sinks: []stream.SinkKind{
		fileKind("jsonl", "Append each row to a file, as a line of JSON.", jsonLines),
		fileKind("csv", "Append each row to a CSV file.", commaSeparated),
		{Syntax: "log", Help: "Raise an alert in the log for each row.", Parse: parseLog},
	}}}
}

// format is how a file holds rows.
type format struct {
	header []byte
	append func([]byte, *row.Row) []byte
}

func fileKind(word, help string, formatOf func(stream.Info) format) stream.SinkKind {
	return stream.SinkKind{Syntax: word + " <file>", Help: help, Parse: func(tx *control.Tx, from stream.Info, a *command.Args) (stream.SinkSpec, error) {
		path := tx.Path(a.Text("file"))
		return stream.SinkSpec{Words: []string{word, path}, Claim: "the file " + path, Open: func(b *control.Build) (stream.Sink, error) {
			return openFile(b, path, formatOf(from))
		}}, nil
	}}
}

func jsonLines(from stream.Info) format {
	return format{append: func(b []byte, r *row.Row) []byte { return append(from.Schema.AppendJSON(b, r), '\n') }}
}

func commaSeparated(from stream.Info) format {
	var buffer bytes.Buffer
	w := csv.NewWriter(&buffer)
	line := func(b []byte, cells []string) []byte {
		buffer.Reset()
		for i := range cells {
			cells[i] = defuse(cells[i])
		}
		_ = w.Write(cells) // a buffer does not fail
		w.Flush()
		return append(b, buffer.Bytes()...)
	}
	return format{line(nil, append(from.Schema.Names(), "revision", "incomplete")), func(b []byte, r *row.Row) []byte {
		cells := make([]string, 0, len(from.Schema)+2)
		for i, f := range from.Schema {
			cells = append(cells, f.Type.Format(r.Values[i]))
		}
		return line(b, append(cells, strconv.Itoa(int(r.Revision)), strconv.FormatBool(r.Incomplete)))
	}}
}

// defuse puts an apostrophe before whatever a spreadsheet could take for a formula. Some split lines
// at semicolons or tabs and ignore the quotes, so a cell may start after those too.
func defuse(text string) string {
	const signs = "=+-@＝＋－＠"
	if !strings.ContainsAny(text, signs) {
		return text
	}
	var safe strings.Builder
	starting := true
	for _, c := range text {
		if starting && strings.ContainsRune(signs, c) {
			safe.WriteByte('\'')
		}
		safe.WriteRune(c)
		starting = strings.ContainsRune(";\t\r\n", c) || starting && (c == '"' || c == ' ' || !unicode.IsPrint(c))
	}
	return safe.String()
}
