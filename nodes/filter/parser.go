package filter

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"weft/dataplane/control"
)

// MaxWords bounds a filter, and so what it costs a worker.
const MaxWords = 1000

var token = regexp.MustCompile(`&&|\|\||[!=<>]=|[()\[\]&|!=<>]|[^\s()\[\]&|!=<>]+`)

type parser struct {
	config      *control.Config
	flows       bool
	tokens      []string
	latest      func() test // reads a value as the last condition did, as in "host A or B"
	options     []string    // of the command, which are no conditions
	needColumns bool
	virtual     bool
	err         error // the first
}

func (p *parser) parse(words []string) (test, error) {
	if p.tokens = token.FindAllString(strings.Join(words, " "), MaxWords+1); len(p.tokens) == 0 {
		return all, nil
	} else if len(p.tokens) > MaxWords {
		return nil, fmt.Errorf("a filter has at most %d words and signs", MaxWords)
	}
	t := p.expression()
	if len(p.tokens) > 0 {
		p.fail("a ) has no ( before it")
	}
	return t, p.err
}

// fail ends the parse.
func (p *parser) fail(why string) test {
	if p.tokens = nil; p.err == nil {
		p.err = errors.New("filter: " + why)
	}
	return all
}

// peek returns the next word in lower case, or "".
func (p *parser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return strings.ToLower(p.tokens[0])
}

// accept takes the next word if it is one of those given, and returns it.
func (p *parser) accept(words ...string) string {
	word := p.peek()
	if !slices.Contains(words, word) {
		return ""
	}
	p.tokens = p.tokens[1:]
	return word
}

func (p *parser) expect(sign string) {
	if p.accept(sign) == "" {
		p.fail("a " + sign + " is missing")
	}
}

// take returns the next word as it was typed.
func (p *parser) take(what string) (word string) {
	if len(p.tokens) == 0 {
		p.fail("it ends where " + what + " should follow")
		return ""
	}
	word, p.tokens = p.tokens[0], p.tokens[1:]
	return word
}

// expression reads from left to right, with "and" no stronger than "or", as tcpdump does.
func (p *parser) expression() test {
	for t := p.run(); ; {
		switch p.accept("and", "&&", "or", "||") {
		case "and", "&&":
			t = and(t, p.run())
		case "or", "||":
			t = or(t, p.run())
		default:
			return t
		}
	}
}

// run reads conditions that stand side by side, and must all hold.
func (p *parser) run() test {
	t := p.factor()
	for !slices.Contains([]string{"", "and", "&&", "or", "||", ")"}, p.peek()) {
		p.latest = nil
		t = and(t, p.factor())
	}
	return t
}

func (p *parser) factor() test {
	switch p.accept("not", "!", "(") {
	case "(":
		t := p.expression()
		p.expect(")")
		return t
	case "":
		return p.condition()
	}
	return not(p.factor())
}

// values reads one value, or several in parentheses, as in "port (53 or 853)".
func (p *parser) values(read func() test) test {
	if p.latest = read; slices.Contains([]string{"(", "not", "!"}, p.peek()) {
		return p.factor()
	}
	return read()
}
