package row

import (
	"fmt"
	"strconv"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// AppendText appends a value as people read it.
func (t Type) AppendText(b []byte, v Value) []byte {
	switch {
	case t == Number:
		return strconv.AppendUint(b, v.Number, 10)
	case t == Time:
		return time.Unix(0, int64(v.Number)).UTC().AppendFormat(b, time.RFC3339Nano)
	case t == Address:
		return v.Prefix.Addr().AppendTo(b)
	case t == Prefix && v.Prefix.IsValid():
		return v.Prefix.AppendTo(b)
	}
	return append(b, v.Text...)
}

// Format is [Type.AppendText] to nothing.
func (t Type) Format(v Value) string { return string(t.AppendText(nil, v)) }

// AppendJSON appends a row as an object on one line. It has "revision" and "incomplete" only if they are set.
func (s Schema) AppendJSON(b []byte, r *Row) []byte {
	b = append(b, '{')
	for i, f := range s {
		v := r.Values[i]
		if f.Optional && v == (Value{}) {
			continue
		}
		switch b = append(appendQuoted(b, f.Name), ':'); f.Type {
		case Number:
			b = f.Type.AppendText(b, v)
		case Text:
			b = appendQuoted(b, v.Text)
		default:
			b = append(f.Type.AppendText(append(b, '"'), v), '"')
		}
		b = append(b, ',')
	}
	if r.Revision > 0 {
		b = fmt.Appendf(b, `"revision":%d,`, r.Revision)
	}
	if r.Incomplete {
		b = append(b, `"incomplete":true,`...)
	}
	return fmt.Appendf(b, `"id":"%x"}`, r.ID[:])
}

// appendQuoted appends a JSON string that cannot drive a terminal.
func appendQuoted(b []byte, text string) []byte {
	b = append(b, '"')
	for _, c := range text {
		if c != '"' && c != '\\' && unicode.IsPrint(c) {
			b = utf8.AppendRune(b, c)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, c) {
			b = fmt.Appendf(b, `\u%04x`, unit)
		}
	}
	return append(b, '"')
}
