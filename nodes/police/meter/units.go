// Package meter is the arithmetic of rates: how they are written, what a packet costs at one, and
// token buckets that workers share.
package meter

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"weft/cli/command"
)

// Amount is so many bits or packets: a second's worth if it is a rate.
type Amount struct {
	Count   uint64
	Packets bool
}

// Rate is an amount in each second.
type Rate Amount

// Burst is the amount that may pass at once. The zero value stands for a default.
type Burst Amount

const (
	prefixes = "kmgt"

	leastBits, mostBits = 1e3, 1e12
	mostPackets         = 1e9
)

// split reads a decimal number with an optional prefix, and returns the unit that follows.
func split(word string) (number float64, unit string, ok bool) {
	unit = strings.TrimLeft(word, "0123456789.")
	number, err := strconv.ParseFloat(strings.TrimSuffix(word, unit), 64)
	if unit != "" {
		if power := strings.Index(prefixes, strings.ToLower(unit[:1])); power >= 0 {
			number, unit = number*math.Pow(1000, float64(power+1)), unit[1:]
		}
	}
	return number, unit, err == nil
}

// whole reports whether a number is an integer, but for the rounding of its decimal fraction.
func whole(number float64) bool { return math.Abs(number-math.Round(number)) <= number*1e-14 }

// ParseRate reads a rate such as 100mbit, 1.5Gbit/s, 20Mbps or 10kpps.
func ParseRate(word string) (Rate, error) {
	number, unit, ok := split(word)
	switch lower := strings.ToLower(unit); {
	case ok && (unit == "Bps" || unit == "B/s"):
		return Rate{}, fmt.Errorf("%s is in bytes; give the rate in bits, as in 100mbit", word)
	case ok && lower == "pps":
		if number < 1 || number > mostPackets || !whole(number) {
			return Rate{}, fmt.Errorf("a rate is a whole number of packets from 1pps to 1gpps, not %s", word)
		}
		return Rate{uint64(math.Round(number)), true}, nil
	case ok && (lower == "bit" || lower == "bit/s" || lower == "bps" || lower == "b/s"):
		if number < leastBits || number > mostBits {
			return Rate{}, fmt.Errorf("a rate is from 1kbit to 1tbit, not %s", word)
		}
		return Rate{Count: uint64(math.Round(number))}, nil
	}
	return Rate{}, fmt.Errorf("%s is not a rate; write a number and its unit, as in 100mbit, 1.5gbit or 10kpps", command.Quote(word))
}

// ParseBurst reads a burst for a rate: bytes such as 64kb, or packets such as 100packets.
func ParseBurst(word string, r Rate) (Burst, error) {
	number, unit, ok := split(word)
	switch unit = strings.ToLower(unit); {
	case r.Packets && (!ok || !whole(number) || unit != "" && unit != "packets"):
		return Burst{}, fmt.Errorf("the burst for %v is a number of packets, as in 100packets, not %s", r, command.Quote(word))
	case !r.Packets && (!ok || unit != "" && unit != "b" && unit != "bytes"):
		return Burst{}, fmt.Errorf("the burst for %v is a number of bytes, as in 64kb, not %s", r, command.Quote(word))
	}
	count := math.Round(number)
	if !r.Packets {
		count *= 8
	}
	if count < 1 || count > float64(r.Count)*LongestBurst.Seconds() {
		return Burst{}, fmt.Errorf("a burst is above zero, and at most what the rate gives in an hour, not %s", word)
	}
	return Burst{uint64(count), r.Packets}, nil
}

func (r Rate) String() string {
	if r.Packets {
		return prefixed(r.Count) + "pps"
	}
	return prefixed(r.Count) + "bit"
}

func (b Burst) String() string {
	if b.Packets {
		return fmt.Sprint(b.Count, "packets")
	}
	return prefixed(b.Count/8) + "b"
}

// prefixed writes a number exactly, with the largest prefix that leaves it at 1 or more.
func prefixed(n uint64) string {
	number, prefix := float64(n), ""
	for i, scale := 0, uint64(1000); i < len(prefixes) && n >= scale; i, scale = i+1, scale*1000 {
		number, prefix = float64(n)/float64(scale), prefixes[i:i+1]
	}
	return strconv.FormatFloat(number, 'f', -1, 64) + prefix
}

// Parse reads the values "rate" and "burst" of a command, of which the second may be absent.
func Parse(a *command.Args) (r Rate, b Burst, err error) {
	if r, err = ParseRate(a.Text("rate")); err == nil && a.Get("burst") != nil {
		b, err = ParseBurst(a.Text("burst"), r)
	}
	return r, b, err
}

// Words returns what [Parse] reads.
func Words(r Rate, b Burst) string {
	if b == (Burst{}) {
		return "rate " + r.String()
	}
	return fmt.Sprint("rate ", r, " burst ", b)
}
