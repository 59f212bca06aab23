package command

import (
	"net/netip"
	"strings"
	"testing"
)

func TestGoodValues(t *testing.T) {
	prefix := func(text string) Value { return Value{Prefix: netip.MustParsePrefix(text)} }
	for _, c := range []struct {
		kind, word string
		want       Value
	}{
		{"interface", "eth0.1/a_b-c", Value{}},
		{"name", strings.Repeat("9", maxName), Value{}},
		{"address", "10.0.0.1", prefix("10.0.0.1/32")},
		{"prefix", "2001:DB8::1", prefix("2001:db8::1/128")},
		{"prefix", "0.0.0.0/0", prefix("0.0.0.0/0")},
		{"address/length", "10.0.0.1/24", prefix("10.0.0.1/24")},
		{"mac", "02:00:00:00:00:Ab", Value{MAC: [6]byte{2, 5: 0xab}}},
		{"number", "010", Value{Low: 10, High: 10}},
		{"number", "4294967295", Value{Low: 1<<32 - 1, High: 1<<32 - 1}},
		{"ports", "22", Value{Low: 22, High: 22}},
		{"ports", "0-65535", Value{High: 65535}},
		{"file", "a b", Value{}},
	} {
		var args Args
		c.want.Text, c.want.name, c.want.at, c.want.isFile = c.word, c.kind, 1, c.kind == "file"
		if _, err := grammarOf(t, "x <"+c.kind+">").Match([]string{"x", c.word}, &args); err != nil || *args.Get(c.kind) != c.want {
			t.Errorf("%s %q gave %+v and %v", c.kind, c.word, args, err)
		}
	}
}

func TestBadValues(t *testing.T) {
	const other = "unexpected" // the word is not of the type at all
	for _, c := range []struct{ kind, word, want string }{
		{"interface", "0eth", other},
		{"interface", "", other},
		{"name", "a\x1b", other},
		{"name", "a\xff", other},
		{"name", strings.Repeat("a", maxName+1), "at most 64 bytes"},
		{"address", "10.0.0.01", other},
		{"address", "10.0.0.1/32", other},
		{"address", "fe80::1%eth0", other},
		{"address", "::ffff:10.0.0.1", "write it as 10.0.0.1"},
		{"prefix", "10.0.0.1/24", "write 10.0.0.0/24 for the network, or 10.0.0.1 for the host"},
		{"prefix", "10.0.0.0/33", other},
		{"prefix", "::ffff:0:0/96", "IPv4-mapped"},
		{"address/length", "10.0.0.1", other},
		{"mac", "02:00:00:00:00:00:00:01", other},
		{"number", "-1", other},
		{"number", "0x10", other},
		{"number", "4294967296", "too large"},
		{"ports", "65536", "up to 65535"},
		{"ports", "1-", other},
		{"ports", "1-2-3", other},
		{"word", "", other},
	} {
		_, err := grammarOf(t, "x <"+c.kind+">").Match([]string{"x", c.word}, &Args{})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %q gave %v, want %s", c.kind, c.word, err, c.want)
		}
	}
}
