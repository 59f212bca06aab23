package shape

import (
	"fmt"
	"strconv"
	"strings"

	"weft/cli/command"
	"weft/nodes/police"
)

// class is a priority. One is served only while those before it are empty.
type class uint8

const (
	high class = iota
	medium
	normal
	low
	classes // their number
)

func (c class) String() string { return [...]string{"high", "medium", "normal", "low"}[c] }

// classMap gives the class of each marking.
type classMap [police.Neighborly + 1]class

const dscps = int(police.Neighborly)

func usualClasses() (m classMap) {
	for dscp := range dscps {
		switch name := dscpName(dscp); name {
		case "cs5", "va", "ef", "cs6", "cs7":
			m[dscp] = high
		case "cs2", "af21", "af22", "af23", "cs3", "af31", "af32", "af33", "cs4", "af41", "af42", "af43":
			m[dscp] = medium
		case "le", "cs1":
			m[dscp] = low
		default:
			m[dscp] = normal
		}
	}
	m[police.Neighborly] = high
	return m
}

func dscpName(dscp int) string {
	switch group, within := dscp/8, dscp%8; {
	case dscp == 1:
		return "le"
	case dscp == 44:
		return "va"
	case dscp == 46:
		return "ef"
	case within == 0:
		return fmt.Sprint("cs", group)
	case group >= 1 && group <= 4 && within%2 == 0:
		return fmt.Sprintf("af%d%d", group, within/2)
	}
	return strconv.Itoa(dscp)
}

func parseDSCP(word string) (int, error) {
	for dscp := range dscps {
		if strings.EqualFold(word, dscpName(dscp)) || word == strconv.Itoa(dscp) {
			return dscp, nil
		}
	}
	return 0, fmt.Errorf("%s is not a DSCP; write a number from 0 to 63, or a name such as ef, af41 or cs1", command.Quote(word))
}
