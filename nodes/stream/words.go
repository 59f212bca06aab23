package stream

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"weft/cli/command"
	"weft/nodes/stream/row"
)

var (
	clauseWords = []string{"join", "where", "by", "window", "until", "time", "lateness", "revise", "count", "sum", "min", "max", "distinct", "having", "top", "limit"}
	comparison  = regexp.MustCompile(`^([\pL_][\pL\pN_.]*)?(==|[!<>]=|[=<>])(.*)$`)
)

// reader takes the words of a stream's clauses. Its first error ends them.
type reader struct {
	words []string
	err   error
}

// newReader spaces out the likes of count>5.
func newReader(words []string) *reader {
	r := &reader{}
	for _, word := range words {
		if parts := comparison.FindStringSubmatch(word); parts != nil && (len(r.words) == 0 || !row.IsOperator(r.words[len(r.words)-1])) {
			r.words = append(r.words, slices.DeleteFunc(parts[1:], func(part string) bool { return part == "" })...)
		} else {
			r.words = append(r.words, word)
		}
	}
	return r
}

func (r *reader) check(err error) {
	if err != nil && r.err == nil {
		r.words, r.err = nil, err
	}
}

func (r *reader) fail(format string, args ...any) { r.check(fmt.Errorf(format, args...)) }

func (r *reader) accept(word string) bool {
	if len(r.words) == 0 || !strings.EqualFold(r.words[0], word) {
		return false
	}
	r.words = r.words[1:]
	return true
}

func (r *reader) take(what string) (word string) {
	if len(r.words) == 0 {
		r.fail("the command is incomplete; expected %s", what)
		return ""
	}
	word, r.words = r.words[0], r.words[1:]
	return word
}

// choice takes one of some keywords.
func (r *reader) choice(words ...string) string {
	list := strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
	word := r.take(list)
	if !slices.Contains(words, strings.ToLower(word)) {
		r.fail("unexpected %.80q; expected %s", word, list)
	}
	return strings.ToLower(word)
}

func (r *reader) value(kind string) *command.Value {
	v, err := command.Parse(kind, r.take("a "+kind))
	r.check(err)
	return &v
}

func (r *reader) duration() int64 { return int64(r.value("duration").Duration()) }

func (r *reader) number(what string, most int) int {
	n := r.value("number").Number()
	if n < 1 || n > most {
		r.fail("%s must be from 1 to %d, not %d", what, most, n)
	}
	return n
}

// phrase takes a word, and all after it up to the next clause. A word beside an operator starts none.
func (r *reader) phrase(what string) []string {
	words := []string{r.take(what)}
	for len(r.words) > 0 {
		compared := row.IsOperator(words[len(words)-1]) || len(r.words) > 1 && row.IsOperator(r.words[1])
		if next := strings.ToLower(r.words[0]); !compared && (slices.Contains(clauseWords, next) || next == "to" && what != "a filter") {
			break
		}
		words = append(words, r.take(what))
	}
	return words
}

// splitFilter takes the comparisons of fields out of the words of `where`. They must be joined to the rest by `and`.
func splitFilter(schema row.Schema, words []string) (conditions row.Conditions, rest []string, err error) {
	depth, either := 0, false
	for len(words) > 0 {
		if len(words) < 3 || !row.IsOperator(words[1]) || strings.ContainsAny(words[0], "[]&") || words[0] != "" && words[0][0] <= '9' && words[0][0] >= '0' {
			depth += strings.Count(words[0], "(") - strings.Count(words[0], ")")
			either = either || depth == 0 && (strings.EqualFold(words[0], "or") || words[0] == "||")
			rest, words = append(rest, words[0]), words[1:]
			continue
		}
		c, err := schema.ParseCondition(strings.TrimLeft(words[0], "("), words[1], strings.TrimRight(words[2], ")"))
		if err != nil {
			return nil, nil, err
		}
		last := len(rest) - 1
		either = either || depth > 0 || words[0][0] == '(' || last >= 0 && (strings.EqualFold(rest[last], "not") || rest[last] == "!")
		if conditions, words = append(conditions, c), words[3:]; len(words) > 1 && strings.EqualFold(words[0], "and") {
			words = words[1:]
		} else if last >= 0 && strings.EqualFold(rest[last], "and") {
			rest = rest[:last]
		}
	}
	if either && len(conditions) > 0 {
		err = fmt.Errorf("only `and` can join a comparison to the rest of a filter; list values, as in dport = 80,443, or put the rest in parentheses")
	}
	return conditions, rest, err
}
