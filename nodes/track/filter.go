package track

import (
	"math"
	"slices"
	"strings"

	"weft/cli/command"
	"weft/conntrack"
)

// The everyday conditions are spelled out so that the shell can offer them. Package filter reads them all.
const (
	conditions = "[from <from:interface>] [to <to:interface>] [proto <protocol:name>] " +
		"[src <src:prefix>] [dst <dst:prefix>] [host <host:prefix>] [sport <sport:ports>] [dport <dport:ports>] [port <port:ports>] " +
		"[state <state:name>] [table <table:number>] [nat]"
	anyFilter = " [<filter:words>]"
)

func stateNames() (names []string) {
	for state := range conntrack.States {
		if !slices.Contains(names, state.String()) {
			names = append(names, state.String())
		}
	}
	return names
}

// cutLimit takes "limit N" out of a filter, wherever it stands.
func cutLimit(words []string) (rest []string, limit int, err error) {
	for i := 0; i < len(words)-1; i++ {
		switch strings.ToLower(words[i]) {
		case "from", "to": // an interface may have any name
			i++
		case "limit":
			n, err := command.Parse("number", words[i+1])
			return slices.Delete(words, i, i+2), n.Number(), err
		}
	}
	return words, math.MaxInt, nil
}
