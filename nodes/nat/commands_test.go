package nat_test

import (
	"strings"
	"testing"

	"weft/test/kit"
)

func TestTheConfigurationLoadsAgain(t *testing.T) {
	const settings = masquerade + webForward + ownAddress + `nat44 add address 192.0.2.8 - 192.0.2.11
nat44 add address 192.0.2.20
nat44 add static mapping udp local 10.0.0.80 53 external 192.0.2.20 53
set nat44 session limit 100
set nat44 port-block size 64
set nat44 quota ports 256
set nat44 quota flows 1000
set nat44 mss-clamping off
`
	config := carrier(t, settings, t.TempDir(), 1).Run("show config")
	for line := range strings.Lines(settings) {
		equal(t, line, strings.Count(config, line), 1)
	}
	equal(t, "the configuration", kit.New(t, config, kit.Options{StateDir: t.TempDir()}).Run("show config"), config)
}

func TestBadCommandsChangeNothing(t *testing.T) {
	b := simple(t, masquerade+webForward+fourInPool)
	before := b.Run("show config")
	for command, want := range map[string]string{
		"set interface nat44":                                                      "give `in",
		"set interface nat44 in lan out lan":                                       "both inside and outside",
		"set interface nat44 in wan":                                               "on the other side",
		"set interface nat44 out lan del":                                          "not an outside interface",
		"nat44 add address 2001:db8::1":                                            "not the IPv4 address",
		"nat44 add address 10.0.0.5":                                               "in the inside network 10.0.0.0/24",
		"nat44 add address 198.18.0.2":                                             "a route's gateway",
		"nat44 add address 224.0.0.1":                                              "not the IPv4 address",
		"nat44 add address 192.0.2.9 - 192.0.2.1":                                  "a range goes",
		"nat44 add address 100.64.0.0/10":                                          "at most 4096",
		"nat44 del address 192.0.2.8/29":                                           "not in the pool",
		"nat44 del interface address lan":                                          "not in the pool",
		"nat44 add static mapping tcp local 10.0.0.7 80 external wan 8080":         "has another mapping",
		"nat44 add static mapping tcp local 10.0.0.7 80 external " + wan + " 8080": "one external end",
		"nat44 add static mapping tcp local 10.0.0.7 0 external wan 80":            "65535",
		"nat44 add static mapping local 10.0.0.7 external 10.0.0.7":                "are the same",
		"nat44 del static mapping udp local 10.0.0.80 80 external wan 8080":        "no such mapping",
		"set nat44 port-block size 15":                                             "16",
		"show nat44 owner " + wan + " 2000":                                        "nobody has",
	} {
		b.wantError(command, want)
	}
	equal(t, "the configuration", b.Run("show config"), before)
}

func TestThePoolIsAnsweredForByARP(t *testing.T) {
	b := start(t, "nat44 add address 198.18.0.50\nnat44 add static mapping local 10.0.0.9 external 198.18.0.51\n", kit.Options{Wired: true})
	for last, want := range map[byte]int{50: 1, 51: 1, 52: 0} {
		request := []byte{
			255, 255, 255, 255, 255, 255, 2, 0, 0, 0, 0, 4, 8, 6, 0, 1, 8, 0, 6, 4, 0, 1,
			2, 0, 0, 0, 0, 4, 198, 18, 0, 2, 0, 0, 0, 0, 0, 0, 198, 18, 0, last,
		}
		equal(t, "answers", len(b.Send("wan", request)), want)
	}
}
