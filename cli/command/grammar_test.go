package command

import (
	"fmt"
	"strings"
	"testing"
)

func grammarOf(t *testing.T, syntaxes ...string) *Grammar {
	t.Helper()
	g := &Grammar{}
	for i, syntax := range syntaxes {
		if err := g.Add(syntax, fmt.Sprint("help ", i)); err != nil {
			t.Fatal(err)
		}
	}
	return g
}

func sample(t *testing.T) *Grammar {
	t.Helper()
	return grammarOf(t,
		"show interface address",
		"show interface [<interface>]",
		"show flows",
		"rule (permit | deny) [to (local | <to:interface>)] [src <src:prefix>] [proto tcp [dport <ports>]]",
		"trace (<count:number> | <node:word> <count:number>)",
		"Reset <number>",
	)
}

func (a *Args) describe() string {
	var parts []string
	for _, v := range a.values {
		parts = append(parts, strings.TrimPrefix(v.name+"="+v.Text, "="))
	}
	return strings.Join(parts, " ")
}

func TestMatch(t *testing.T) {
	g, args := sample(t), &Args{}
	for _, c := range []struct {
		line    string
		command int
		args    string
	}{
		{"show interface address", 0, ""},
		{"show interface", 1, ""},
		{"SHOW Interface Lan", 1, "interface=Lan"},
		{"rule DENY", 3, "deny"},
		{"rule permit to local src 10.0.0.0/8", 3, "permit to local src src=10.0.0.0/8"},
		{"rule permit proto tcp dport 22 src ::/0 to wan", 3, "permit proto tcp dport ports=22 src src=::/0 to to=wan"},
		{"trace 5", 4, "count=5"},
		{"trace drop 5", 4, "node=drop count=5"}, // nothing stays of the alternative that failed
		{"reset 1", 5, "number=1"},
	} {
		if command, err := g.Match(strings.Fields(c.line), args); command != c.command || args.describe() != c.args || err != nil {
			t.Errorf("%s: command %d with %q, and %v", c.line, command, args.describe(), err)
		}
	}
}

func TestMatchSaysWhatIsWrong(t *testing.T) {
	g := sample(t)
	for line, want := range map[string]string{
		"":                  "the command is incomplete; expected Reset, rule, show or trace",
		"shw":               `unexpected "shw"; expected Reset, rule, show or trace`,
		"ſhow flows":        `unexpected "ſhow"; expected Reset, rule, show or trace`, // it folds to "show" in Unicode
		"show":              "the command is incomplete; expected flows or interface",
		"show flows now":    `unexpected "now"; expected the end of the line`,
		"reset x":           `unexpected "x"; expected a whole number`,
		"reset 99999999999": `"99999999999": the number is too large`,
		"rule permit to":    "the command is incomplete; expected <to> or local",
		// A rule must never be installed without the words that were not understood.
		"rule permit proto tcp dprot 22":      `unexpected "dprot"; expected the end of the line, dport, src or to`,
		"rule permit to a to b":               `unexpected "to"; expected the end of the line, proto or src`,
		"rule permit proto tcp dport 2-1":     `"2-1": the range runs backwards`,
		"show \x1b[2J":                        `unexpected "\x1b[2J"; expected flows or interface`,
		"show " + strings.Repeat("x", 10_000): `unexpected "` + strings.Repeat("x", 80) + `"; expected flows or interface`,
	} {
		if _, err := g.Match(strings.Fields(line), &Args{}); fmt.Sprint(err) != want {
			t.Errorf("%.40q gave\n%v, want\n%s", line, err, want)
		}
	}
}

func TestSuggest(t *testing.T) {
	g := sample(t)
	for line, want := range map[string]string{
		"":                    "Reset: help 5, rule: help 3, show: , trace: help 4",
		"show":                "flows: help 2, interface: ",
		"show flows":          "<enter>: help 2",
		"reset":               "<number>: a whole number",
		"rule deny src ::/0":  "<enter>: help 3, proto: , to: ",
		"rule deny proto udp": `unexpected "udp"; expected tcp`,
	} {
		suggestions, err := g.Suggest(strings.Fields(line))
		var got []string
		for _, s := range suggestions {
			got = append(got, s.String()+": "+s.Help)
		}
		if err != nil {
			got = append(got, err.Error())
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%q gave %q, want %q", line, got, want)
		}
	}
}

func TestArgs(t *testing.T) {
	g, args := sample(t), &Args{}
	if _, err := g.Match(strings.Fields("rule permit to deny"), args); err != nil {
		t.Fatal(err)
	}
	kept := args.Clone()
	if _, err := g.Match(strings.Fields("reset 7"), args); err != nil {
		t.Fatal(err)
	}
	if !kept.Has("permit") || kept.Has("deny") || kept.Text("to") != "deny" || kept.Get("src") != nil || kept.Text("src") != "" {
		t.Errorf("an interface called deny gave %q", kept.describe())
	}
	if n, err := args.Get("number").Within(7, 7); n != 7 || err != nil {
		t.Errorf("got %d and %v", n, err)
	}
	if _, err := args.Get("number").Within(1, 6); fmt.Sprint(err) != "number must be from 1 to 6, not 7" {
		t.Errorf("got %v", err)
	}
}

func TestBadSyntaxesAreRefused(t *testing.T) {
	for syntax, want := range map[string]string{
		"":         "it must start with a keyword",
		"<name> a": "it must start with a keyword",
		"a (b | c": `missing ")"`,
		"a [b)":    `missing "]"`,
		"a b]":     `stray "]"`,
		"a | b":    `stray "|"`,
		"a <x:y>":  `unknown type "y"`,
	} {
		if err := new(Grammar).Add(syntax, ""); fmt.Sprint(err) != fmt.Sprintf("syntax %q: %s", syntax, want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestUsageHidesTypes(t *testing.T) {
	if got := Usage("a <x:number> [<y:address/length>] <name>"); got != "a <x> [<y>] <name>" {
		t.Errorf("got %s", got)
	}
}
