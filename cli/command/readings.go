package command

import (
	"cmp"
	"fmt"
	"iter"
	"reflect"
	"strings"
	"time"
)

// Readings is a table as metrics. The tags on its row type say what each field is:
//
//	Name    string `json:"name"    metric:"label"`
//	Packets uint64 `json:"packets" metric:"counter" help:"Packets passed."`
//	Size    int    `json:"size"    metric:"gauge,size_bytes"`
//
// A field is known by its JSON name, unless another follows a comma. Fields without the tag are left out.
type Readings struct {
	Labels  []string
	Columns []Column
	Rows    iter.Seq2[[]string, []float64] // the labels' values, and the columns'
}

// Column is one number of each row.
type Column struct {
	Name, Help string
	Counter    bool // it only grows, until it is cleared
}

func readings[T any](rows iter.Seq[T]) (r Readings, err error) {
	var labels, numbers []int
	for field := range reflect.TypeFor[T]().Fields() {
		kind, name, _ := strings.Cut(field.Tag.Get("metric"), ",")
		inJSON, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		name = cmp.Or(name, inJSON, strings.ToLower(field.Name))
		switch _, isNumber := number(reflect.Zero(field.Type)); {
		case kind == "":
		case kind == "label" && field.IsExported():
			labels, r.Labels = append(labels, field.Index[0]), append(r.Labels, name)
		case (kind == "counter" || kind == "gauge") && isNumber:
			numbers, r.Columns = append(numbers, field.Index[0]), append(r.Columns, Column{name, field.Tag.Get("help"), kind == "counter"})
		default:
			return r, fmt.Errorf("field %s, of type %v, cannot be a metric of the kind %q", field.Name, field.Type, kind)
		}
	}
	r.Rows = func(yield func([]string, []float64) bool) {
		for row := range rows {
			fields, texts, values := reflect.ValueOf(row), make([]string, len(labels)), make([]float64, len(numbers))
			for i, field := range labels {
				texts[i] = strings.ToValidUTF8(fmt.Sprint(fields.Field(field).Interface()), "\uFFFD")
			}
			for i, field := range numbers {
				values[i], _ = number(fields.Field(field))
			}
			if !yield(texts, values) {
				return
			}
		}
	}
	return r, nil
}

func number(v reflect.Value) (n float64, ok bool) {
	switch {
	case v.Type() == reflect.TypeFor[time.Duration]():
		return time.Duration(v.Int()).Seconds(), true
	case v.CanInt():
		return float64(v.Int()), true
	case v.CanUint():
		return float64(v.Uint()), true
	case v.CanFloat():
		return v.Float(), true
	case v.Kind() == reflect.Bool && v.Bool():
		return 1, true
	}
	return 0, v.Kind() == reflect.Bool
}
