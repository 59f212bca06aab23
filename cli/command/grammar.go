package command

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Grammar is a list of commands to match lines against. The zero value has none.
type Grammar struct {
	commands [][]term
	helps    []string
	byVerb   map[string][]int
}

// Add declares the next command. Commands are numbered from 0.
func (g *Grammar) Add(syntax, help string) error {
	terms, err := compile(syntax)
	if err != nil {
		return err
	}
	if g.byVerb == nil {
		g.byVerb = map[string][]int{}
	}
	verb := strings.ToLower(terms[0].keyword)
	g.byVerb[verb] = append(g.byVerb[verb], len(g.commands))
	g.commands, g.helps = append(g.commands, terms), append(g.helps, help)
	// A word that one command has as a keyword must not be taken for a name by another.
	slices.SortStableFunc(g.byVerb[verb], func(a, b int) int { return leadingKeywords(g.commands[b]) - leadingKeywords(g.commands[a]) })
	return nil
}

func leadingKeywords(terms []term) (n int) {
	for n < len(terms) && terms[n].keyword != "" {
		n++
	}
	return n
}

// Match returns the number of the command that takes every one of the words, and fills args.
func (g *Grammar) Match(words []string, args *Args) (command int, err error) {
	if len(words) == 0 {
		return 0, g.survey(nil).complaint()
	}
	if command, ok := g.match(words, args); ok {
		return command, nil
	}
	return 0, g.survey(words).complaint()
}

// Conceal is [Args.Conceal] for words that may be no command at all.
func (g *Grammar) Conceal(words []string, args *Args) bool {
	if len(words) == 0 {
		return false
	}
	_, ok := g.match(words, args)
	return ok && args.Conceal(words)
}

func (g *Grammar) match(words []string, args *Args) (command int, ok bool) {
	m := matcher{words: words, args: args}
	if v := &args.verb; v.grammar != g || v.word != words[0] { // most lines of a large file start alike
		*v = verb{g, words[0], g.byVerb[strings.ToLower(words[0])]}
	}
	for _, command := range args.verb.commands {
		args.values, args.rest = args.values[:0], nil
		if end, ok := m.sequence(g.commands[command], 0, false); ok && end == len(words) {
			return command, true
		}
	}
	return 0, false
}

// Suggestion is something that can come next in a line.
type Suggestion struct {
	Word  string `json:"word"`            // a keyword, or empty for a value or for the end of the line
	Value string `json:"value,omitempty"` // the name of a value
	Type  string `json:"type,omitempty"`  // and of its type
	Help  string `json:"help"`
}

// String returns the suggestion as users are shown it.
func (s Suggestion) String() string {
	switch {
	case s.Word != "":
		return s.Word
	case s.Value != "":
		return "<" + s.Value + ">"
	}
	return "<enter>"
}

// Suggest returns all that can follow the words, or why nothing can.
func (g *Grammar) Suggest(words []string) ([]Suggestion, error) {
	s := g.survey(words)
	if s.furthest < len(words) {
		return nil, s.complaint()
	}
	return s.expected, nil
}

// survey is what was expected at the furthest word that any command reached.
type survey struct {
	words    []string
	furthest int
	expected []Suggestion
	nearMiss error
	help     string // of the command being tried
}

func (g *Grammar) survey(words []string) *survey {
	s := &survey{words: words}
	m := matcher{words: words, args: &Args{}, survey: s}
	for i, terms := range g.commands {
		s.help = g.helps[i]
		if end, ok := m.sequence(terms, 0, false); ok {
			s.expect(end, Suggestion{Help: s.help}, nil)
		}
	}
	slices.SortStableFunc(s.expected, func(a, b Suggestion) int { return strings.Compare(a.Word, b.Word) })
	return s
}

func (s *survey) expect(at int, what Suggestion, why error) {
	if at < s.furthest {
		return
	}
	if at > s.furthest {
		s.furthest, s.expected, s.nearMiss = at, nil, nil
	}
	if why != nil && !errors.Is(why, errMismatch) {
		s.nearMiss = why
	}
	i := slices.IndexFunc(s.expected, func(e Suggestion) bool { return e.String() == what.String() })
	if i < 0 {
		s.expected = append(s.expected, what)
	} else if s.expected[i].Help != what.Help {
		s.expected[i].Help = "" // the word leads to several commands
	}
}

func (s *survey) complaint() error {
	var wanted []string
	for _, e := range s.expected {
		switch {
		case e.Word != "":
			wanted = append(wanted, e.Word)
		case e.Value == "":
			wanted = append(wanted, "the end of the line")
		case len(s.expected) == 1:
			wanted = append(wanted, e.Help)
		default:
			wanted = append(wanted, e.String())
		}
	}
	list := strings.Join(wanted, ", ")
	if last := len(wanted) - 1; last > 0 {
		list = strings.Join(wanted[:last], ", ") + " or " + wanted[last]
	}
	switch {
	case s.furthest == len(s.words):
		return fmt.Errorf("the command is incomplete; expected %s", list)
	case s.nearMiss != nil:
		return fmt.Errorf("%.80q: %w", s.words[s.furthest], s.nearMiss)
	}
	return fmt.Errorf("unexpected %.80q; expected %s", s.words[s.furthest], list)
}

// verb is the first word of a line, with the commands of a grammar that start so.
type verb struct {
	grammar  *Grammar
	word     string
	commands []int
}
