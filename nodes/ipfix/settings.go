package ipfix

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"
	"time"

	"weft/cli/command"
	"weft/dataplane/control"
)

const (
	maxCollectors = 16
	usualPort     = 4739
	usualMTU      = 1280
	usualRate     = 10_000
)

// class is records that a collector can ask for.
type class uint8

const (
	flows class = iota
	natSessions
	natEvents
	classes
)

func (c class) String() string { return [...]string{"flows", "nat-sessions", "nat-events"}[c] }

type timer uint8

const (
	activeTimeout timer = iota
	idleTimeout
	templateInterval
	timers
)

func (t timer) String() string {
	return [...]string{"active-timeout", "idle-timeout", "template-interval"}[t]
}

func usualTimers() [timers]time.Duration {
	return [...]time.Duration{time.Minute, 15 * time.Second, 20 * time.Second}
}

// definition is a collector as it is configured.
type definition struct {
	network   string // udp, tcp or file
	to        netip.AddrPort
	from      netip.Addr
	path      string
	mtu, rate int
	domain    uint32
	wants     [classes]bool
}

func (d *definition) destination() string {
	if d.network == "file" {
		return d.path
	}
	return d.network + "://" + d.to.String()
}

// Settings is the collectors, and the timers that they share.
type Settings struct {
	collectors map[string]definition
	timers     [timers]time.Duration
}

func (s *Settings) names() []string { return slices.Sorted(maps.Keys(s.collectors)) }

// Clone implements [control.Settings].
func (s *Settings) Clone() control.Settings { return &Settings{maps.Clone(s.collectors), s.timers} }

// Write implements [control.Settings].
func (s *Settings) Write(_ *control.Config, w io.Writer) {
	for t := range timers {
		if s.timers[t] != usualTimers()[t] {
			fmt.Fprintln(w, "set ipfix", t, s.timers[t])
		}
	}
	for _, name := range s.names() {
		d := s.collectors[name]
		words := []string{"ipfix", "add", name, d.network, d.path}
		option := func(word string, value, usual int) {
			if value != usual {
				words = append(words, word, fmt.Sprint(value))
			}
		}
		if d.network != "file" {
			words[4] = d.to.Addr().String()
			if option("port", int(d.to.Port()), usualPort); d.from.IsValid() {
				words = append(words, "src", d.from.String())
			}
			option("path-mtu", d.mtu, usualMTU)
			option("rate", d.rate, usualRate)
		}
		option("domain", int(d.domain), 1)
		for c := range classes {
			if d.wants[c] && slices.Contains(d.wants[:], false) {
				words = append(words, c.String())
			}
		}
		fmt.Fprintln(w, command.Join(words))
	}
}

func add(tx *control.Tx, a *command.Args) error {
	s, name, d := control.Edit[*Settings](tx), a.Text("name"), definition{network: "file", domain: 1}
	if a.Get("file") != nil {
		d.path = tx.Path(a.Text("file"))
	} else if err := d.readSocket(a); err != nil {
		return err
	}
	if v := a.Get("domain"); v != nil {
		d.domain = v.Low
	}
	for c := range classes {
		d.wants[c] = a.Has(c.String())
	}
	if d.wants == [classes]bool{} {
		d.wants = [...]bool{true, true, true}
	}
	if _, taken := s.collectors[name]; taken {
		return fmt.Errorf("there is a collector named %s already", name)
	} else if len(s.collectors) == maxCollectors {
		return fmt.Errorf("there can be at most %d collectors", maxCollectors)
	}
	for other, o := range s.collectors {
		if o.destination() == d.destination() {
			return fmt.Errorf("collector %s exports to %s already", other, d.destination())
		}
	}
	s.collectors[name] = d
	return nil
}

func (d *definition) readSocket(a *command.Args) (err error) {
	number := func(name string, usual, low, high int) int {
		if v := a.Get(name); v != nil && err == nil {
			usual, err = v.Within(low, high)
		}
		return usual
	}
	if d.network = "udp"; a.Has("tcp") {
		d.network = "tcp"
	}
	d.to = netip.AddrPortFrom(a.Get("address").Addr(), uint16(number("port", usualPort, 1, 65535)))
	d.mtu, d.rate = number("path-mtu", usualMTU, 576, 9216), number("messages-per-second", usualRate, 1, 1_000_000)
	if v := a.Get("src"); v != nil {
		d.from = v.Addr()
	}
	switch to := d.to.Addr(); {
	case to.IsUnspecified() || to.IsMulticast() || to.Is6() && to.IsLinkLocalUnicast():
		return fmt.Errorf("%v cannot be a collector's address", to)
	case d.from.IsValid() && d.from.Is4() != to.Is4():
		return errors.New("src must be of the collector's IP version")
	}
	return err
}

func remove(tx *control.Tx, a *command.Args) error {
	s, name := control.Edit[*Settings](tx), a.Text("collector")
	if _, ok := s.collectors[name]; !ok {
		return fmt.Errorf("there is no collector named %s", name)
	}
	delete(s.collectors, name)
	return nil
}

func setTimer(tx *control.Tx, a *command.Args) error {
	d := a.Get("duration").Duration()
	if d < time.Second || d > 24*time.Hour {
		return fmt.Errorf("it must be from 1s to 24h, not %v", d)
	}
	for t := range timers {
		if a.Has(t.String()) {
			control.Edit[*Settings](tx).timers[t] = d
		}
	}
	return nil
}
