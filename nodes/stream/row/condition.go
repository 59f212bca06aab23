package row

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"weft/cli/command"
)

// Condition compares a field with constants.
type Condition struct {
	Field                int
	kind                 Type
	below, equal, beyond bool // the outcomes that meet it
	values               []Value
}

// IsOperator reports whether a word can stand between a field and a value.
func IsOperator(word string) bool {
	return slices.Contains([]string{"=", "==", "!=", "<", "<=", ">", ">="}, word)
}

// ParseCondition reads the likes of "count > 5". With = and != the value may be a list such as 80,443,
// and an address equals any prefix that holds it.
func (s Schema) ParseCondition(field, operator, value string) (c Condition, err error) {
	if c.Field, err = s.Find(field); err != nil {
		return c, err
	} else if !IsOperator(operator) {
		return c, fmt.Errorf("unexpected %s after %s; expected =, !=, <, <=, > or >=", command.Quote(operator), field)
	}
	c.kind, c.equal = s[c.Field].Type, operator != "!=" && strings.Contains(operator, "=")
	c.below, c.beyond = strings.ContainsAny(operator, "<!"), strings.ContainsAny(operator, ">!")
	if c.below != c.beyond && (c.kind != Number && c.kind != Time || strings.Contains(value, ",")) {
		return c, fmt.Errorf("%s compares a number or a time with one other", operator)
	}
	for word := range strings.SplitSeq(value, ",") {
		v, err := s[c.Field].parse(word)
		if err != nil {
			return c, fmt.Errorf("%s cannot be %s: %w", field, command.Quote(word), err)
		}
		c.values = append(c.values, v)
	}
	return c, nil
}

func (f *Field) parse(word string) (Value, error) {
	switch f.Type {
	case Text:
		texts := strings.Fields(f.OneOf)
		if len(texts) == 0 {
			return Value{Text: word}, nil
		} else if word = strings.ToLower(word); slices.Contains(texts, word) {
			return Value{Text: word}, nil
		}
		return Value{}, errors.New("expected one of " + strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text[0] <= '9' }), ", "))
	case Number:
		n, err := strconv.ParseUint(word, 10, 64)
		if err != nil {
			err = errors.New("expected a whole number")
		}
		return Value{Number: n}, err
	case Time:
		v, err := command.Parse("time", word)
		return OfTime(v.Time.UnixNano()), err
	default:
		v, err := command.Parse("prefix", word)
		return Value{Prefix: v.Prefix}, err
	}
}

// Holds tests a value of the field. It does not allocate.
func (c *Condition) Holds(v Value) bool {
	for _, wanted := range c.values {
		if v == wanted || wanted.Prefix.Contains(v.Prefix.Addr()) && wanted.Prefix.Bits() <= v.Prefix.Bits() {
			return c.equal
		}
	}
	if v.Number < c.values[0].Number {
		return c.below
	}
	return c.beyond
}

// Conditions must all hold.
type Conditions []Condition

// Hold tests the values of a row.
func (all Conditions) Hold(values []Value) bool {
	for i := range all {
		if !all[i].Holds(values[all[i].Field]) {
			return false
		}
	}
	return true
}

// ParseConditions reads one or more, with "and" between them.
func (s Schema) ParseConditions(words []string) (all Conditions, err error) {
	for len(words) >= 3 {
		c, err := s.ParseCondition(words[0], words[1], words[2])
		if all = append(all, c); err != nil || len(words) == 3 {
			return all, err
		} else if !strings.EqualFold(words[3], "and") {
			return nil, fmt.Errorf("unexpected %s after a condition; expected and, or the next clause", command.Quote(words[3]))
		}
		words = words[4:]
	}
	return nil, errors.New("a condition is a field, an operator and a value, as in count > 100")
}
