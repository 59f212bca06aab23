package command

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Type is a kind of value that a command can take.
type Type struct {
	Name  string
	Help  string
	parse func(word string, v *Value) error
}

// Value is a word that matched, and what its type made of it.
type Value struct {
	Text      string
	Prefix    netip.Prefix // an address is a prefix of full length
	Low, High uint32       // a number is a range of one
	MAC       [6]byte
	Time      time.Time

	name             string
	at               int // in the line
	isFile, isSecret bool
}

// Addr returns the address that was given.
func (v *Value) Addr() netip.Addr { return v.Prefix.Addr() }

// Number returns the number that was given.
func (v *Value) Number() int { return int(v.Low) }

// Duration returns the time span that was given.
func (v *Value) Duration() time.Duration { return time.Duration(v.Low) * time.Millisecond }

// Within returns the number that was given, or an error if it is outside the bounds.
func (v *Value) Within(low, high int) (int, error) {
	if v.Number() < low || v.Number() > high {
		return 0, fmt.Errorf("%s must be from %d to %d, not %d", v.name, low, high, v.Number())
	}
	return v.Number(), nil
}

// errMismatch says that a word is not of a type at all. Other errors say why one nearly is.
var errMismatch = errors.New("mismatch")

const maxName = 64

// Types lists the types of value.
func Types() []Type {
	const nameRule = "letters, digits and _ - . /"
	return []Type{
		{"interface", "the name of an interface: a letter, then " + nameRule, parseInterface},
		{"name", "a name of up to 64 " + nameRule, parseName},
		{"set", "the name of a set, which is a name", parseName},
		{"address", "an IPv4 or IPv6 address", parseAddress},
		{"prefix", "a network such as 10.0.0.0/8 or 2001:db8::/32, or one address", parsePrefix},
		{"address/length", "an address with the length of its network, such as 10.0.0.1/24", parseAddressAndLength},
		{"mac", "an Ethernet address such as 02:00:00:00:00:01", parseMAC},
		{"number", "a whole number", parseNumber},
		{"range", "a whole number, or a range such as 100-199", parseRange},
		{"ports", "a port, or a range such as 1024-65535", parsePorts},
		{"time", "a time such as 2027-01-02T15:04:05Z, or with an offset such as +01:00", parseTime},
		{"duration", "a time span such as 90s or 5m, or a number of seconds", parseDuration},
		{"words", "the rest of the line", func(string, *Value) error { return nil }},
		{"word", "any word, in double quotes if it has spaces", parseWord},
		{"secret", "a word that is kept from the log, the history and the read role", parseSecret},
		{"file", "a path, in double quotes if it has spaces", parseFile},
	}
}

func parseWord(word string, _ *Value) error {
	if word == "" {
		return errMismatch
	}
	return nil
}

func parseFile(word string, v *Value) error {
	v.isFile = true
	return parseWord(word, v)
}

func parseSecret(word string, v *Value) error {
	v.isSecret = true
	return parseWord(word, v)
}

func parseName(word string, _ *Value) error {
	if word == "" || strings.ContainsFunc(word, func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("_-./", c)
	}) {
		return errMismatch
	}
	if len(word) > maxName {
		return fmt.Errorf("a name has at most %d bytes", maxName)
	}
	return nil
}

func parseInterface(word string, v *Value) error {
	if strings.IndexFunc(word, unicode.IsLetter) != 0 {
		return errMismatch
	}
	return parseName(word, v)
}

// IsInterfaceName reports whether a word is of the type "interface".
func IsInterfaceName(word string) bool { return parseInterface(word, nil) == nil }

func parseAddress(word string, v *Value) error {
	addr, err := netip.ParseAddr(word)
	if err != nil || addr.Zone() != "" {
		return errMismatch
	}
	if addr.Is4In6() {
		return fmt.Errorf("write it as %v", addr.Unmap())
	}
	v.Prefix = netip.PrefixFrom(addr, addr.BitLen())
	return nil
}

func parseAddressAndLength(word string, v *Value) (err error) {
	if v.Prefix, err = netip.ParsePrefix(word); err != nil {
		return errMismatch
	}
	if v.Prefix.Addr().Is4In6() {
		return errors.New("IPv4-mapped addresses never appear in packets; write the IPv4 form")
	}
	return nil
}

func parsePrefix(word string, v *Value) error {
	if !strings.Contains(word, "/") {
		return parseAddress(word, v)
	}
	if err := parseAddressAndLength(word, v); err != nil {
		return err
	}
	if network := v.Prefix.Masked(); network != v.Prefix {
		return fmt.Errorf("it has bits set past its length; write %v for the network, or %v for the host", network, v.Addr())
	}
	return nil
}

func parseMAC(word string, v *Value) error {
	mac, err := net.ParseMAC(word)
	if err != nil || len(mac) != len(v.MAC) {
		return errMismatch
	}
	v.MAC = [6]byte(mac)
	return nil
}

func parseNumber(word string, v *Value) error {
	n, err := strconv.ParseUint(word, 10, 32)
	if errors.Is(err, strconv.ErrRange) {
		return errors.New("the number is too large")
	} else if err != nil {
		return errMismatch
	}
	v.Low, v.High = uint32(n), uint32(n)
	return nil
}

func parseRange(word string, v *Value) error {
	first, last, isRange := strings.Cut(word, "-")
	if !isRange {
		last = first
	}
	var low, high Value
	if parseNumber(first, &low) != nil || parseNumber(last, &high) != nil {
		return errMismatch
	}
	if v.Low, v.High = low.Low, high.Low; v.Low > v.High {
		return errors.New("the range runs backwards")
	}
	return nil
}

func parsePorts(word string, v *Value) error {
	err := parseRange(word, v)
	if max(v.Low, v.High) > 65535 {
		return errors.New("ports go up to 65535")
	}
	return err
}

// FormatPorts writes a value of the type "ports".
func FormatPorts(low, high uint16) string {
	if low == high {
		return fmt.Sprint(low)
	}
	return fmt.Sprint(low, "-", high)
}

func parseDuration(word string, v *Value) error {
	if _, err := strconv.Atoi(word); err == nil {
		word += "s"
	}
	d, err := time.ParseDuration(strings.ToLower(word))
	if err != nil {
		return errMismatch
	} else if d < time.Millisecond || d > 1000*time.Hour {
		return errors.New("a time span is from 1ms to 1000h")
	}
	v.Low = uint32(d.Milliseconds())
	return nil
}

func parseTime(word string, v *Value) (err error) {
	word = strings.ToUpper(strings.Replace(word, " ", "T", 1))
	if v.Time, err = time.Parse(time.RFC3339, word); err == nil {
		return nil
	}
	if _, err := time.Parse(time.RFC3339, word+"Z"); err == nil {
		return errors.New("it has no time zone; add Z for UTC, or an offset such as +01:00")
	}
	return errMismatch
}

// Args is what a line gave for the values and keywords of a syntax.
type Args struct {
	verb   verb // of the last line that was matched
	values []Value
	rest   []string
}

// Rest returns the words of a value of the type "words".
func (a *Args) Rest() []string { return a.rest }

// Words returns the values and the keywords of options, in the order given.
func (a *Args) Words() (words []string) {
	for _, v := range a.values {
		words = append(words, v.Text)
	}
	if len(a.rest) > 0 { // its first word is the last value
		words = append(words, a.rest[1:]...)
	}
	return words
}

// Get returns the named value, or nil if the line left it out.
func (a *Args) Get(name string) *Value {
	for i := range a.values {
		if v := &a.values[i]; v.name == name {
			return v
		}
	}
	return nil
}

// Text returns the word given for the named value, or "" if there was none.
func (a *Args) Text(name string) string {
	if v := a.Get(name); v != nil {
		return v.Text
	}
	return ""
}

// Has reports whether the line used the keyword of an alternative or option.
func (a *Args) Has(keyword string) bool {
	for i := range a.values {
		if v := &a.values[i]; v.name == "" && v.Text == keyword {
			return true
		}
	}
	return false
}

// NamesFile reports whether the line gave a value of the type "file".
func (a *Args) NamesFile() bool {
	return slices.ContainsFunc(a.values, func(v Value) bool { return v.isFile })
}

// Conceal overwrites the values of the type "secret" in the words that were matched, and reports whether there were any.
func (a *Args) Conceal(words []string) (found bool) {
	for i := range a.values {
		if v := &a.values[i]; v.isSecret {
			words[v.at], found = "<hidden>", true
		}
	}
	return found
}

// Clone returns a copy that outlasts the next match.
func (a *Args) Clone() *Args { return &Args{values: append([]Value(nil), a.values...), rest: a.rest} }
