package command

import (
	"slices"
	"strings"
)

// matcher matches words against terms, greedily and without going back into a finished group.
type matcher struct {
	words  []string
	args   *Args
	survey *survey // set only when a line has failed, or is being completed
}

// sequence matches terms from the word at, and returns where it stopped.
func (m *matcher) sequence(terms []term, at int, nested bool) (end int, ok bool) {
	mark := len(m.args.values)
	for i := range terms {
		switch t := &terms[i]; {
		case t.optional:
			at, ok = m.options(t.branches, at), true
		case t.branches != nil:
			at, ok = m.alternatives(t.branches, at)
		case t.slot != nil:
			if ok = m.value(t, at); ok && t.slot.Name == "words" {
				m.args.rest, at = slices.Clone(m.words[at:]), len(m.words)-1
			}
			at++
		default:
			at, ok = at+1, m.keyword(t, at, nested)
		}
		if !ok {
			m.args.values = m.args.values[:mark]
			return 0, false
		}
	}
	return at, true
}

func (m *matcher) alternatives(branches [][]term, at int) (end int, ok bool) {
	for _, branch := range branches {
		if end, ok = m.sequence(branch, at, true); ok {
			return end, true
		}
	}
	return 0, false
}

func (m *matcher) options(branches [][]term, at int) (end int) {
	var used uint64
	for i := 0; i < len(branches); i++ {
		if used>>i&1 != 0 {
			continue
		}
		if end, ok := m.sequence(branches[i], at, true); ok {
			at, used, i = end, used|1<<i, -1
		}
	}
	return at
}

func (m *matcher) keyword(t *term, at int, nested bool) bool {
	// The lengths keep out letters such as ſ, which fold to ASCII ones.
	if at < len(m.words) && len(m.words[at]) == len(t.keyword) && strings.EqualFold(m.words[at], t.keyword) {
		if nested {
			m.args.values = append(m.args.values, Value{Text: t.keyword})
		}
		return true
	}
	if m.survey != nil {
		help := m.survey.help
		if nested && at > 1 {
			help = ""
		}
		m.survey.expect(at, Suggestion{Word: t.keyword, Help: help}, nil)
	}
	return false
}

func (m *matcher) value(t *term, at int) bool {
	err := errMismatch
	if at < len(m.words) {
		m.args.values = append(m.args.values, Value{Text: m.words[at], name: t.name, at: at}) // the sequence takes it back on failure
		if err = t.slot.parse(m.words[at], &m.args.values[len(m.args.values)-1]); err == nil {
			return true
		}
	}
	if m.survey != nil {
		m.survey.expect(at, Suggestion{Value: t.name, Type: t.slot.Name, Help: t.slot.Help}, err)
	}
	return false
}
