package e2e

import (
	"fmt"
	"strings"
	"testing"

	"weft/test/lab"
)

func TestCheckNeedsNoDevices(t *testing.T) {
	t.Parallel()
	messy := "\ufeff# a comment\r\n\r\n" + strings.ReplaceAll(lab.Routing, "\n", "\r\n") +
		"\tSET Ip Neighbor wan 198.18.0.2 02-00-00-00-00-0A static # another\r\n" + outbound
	if out := weft(t, "check", file(t, "weft.conf", messy)).succeeds(); out != "" {
		t.Errorf("a good file gave %q", out)
	}
	if !decode[struct{ OK bool }](t, weft(t, "check", "--json", file(t, "empty.conf", "")).succeeds()).OK {
		t.Error("an empty file is not ok")
	}
}

func TestCheckReportsEveryError(t *testing.T) {
	t.Parallel()
	included := file(t, "included.conf", "\nset interface state dmz up\n")
	faults := []struct{ line, cause string }{
		{"frobnicate", `unexpected "frobnicate"`},
		{"firewall add permit proto tcp dprot 22", `unexpected "dprot"`},
		{"set interface state lan", "incomplete"},
		{"set interface mtu 12 lan", "68"},
		{"set interface ip address lan 10.0.0.300/24", "10.0.0.300"},
		{"create interface af_xdp host-if eth1 name again", "already used by interface lan"},
		{`exec "unclosed`, "not closed"},
		{"exec missing.conf", "no such file"},
	}
	text, line := lab.Routing, strings.Count(lab.Routing, "\n")
	for _, f := range faults {
		text += f.line + "\n"
	}
	config := file(t, "weft.conf", text+"exec "+included+"\n")
	o := weft(t, "check", config)
	reports := strings.Split(strings.TrimSpace(o.stderr), "\n")
	if o.fails() != "" || len(reports) != len(faults)+1 {
		t.Fatal(o)
	}
	for i, f := range faults {
		if where := fmt.Sprintf("%s:%d: ", config, line+1+i); !strings.HasPrefix(reports[i], where) || !strings.Contains(reports[i], f.cause) {
			t.Errorf("%q gave %q, want %q and %q", f.line, reports[i], where, f.cause)
		}
	}
	wantText(t, reports[len(faults)], included+":2: there is no interface dmz")
}

func TestCheckOfWhatIsNoConfiguration(t *testing.T) {
	t.Parallel()
	weft(t, "check", "missing.conf").fails("missing.conf", "no such file")
	weft(t, "check", openDir(t)).fails("is a directory")
	o := weft(t, "check", binary)
	if o.fails(binary + ":1: "); strings.ContainsAny(o.stderr, "\x00\x1b") {
		t.Error("a binary file's bytes reach the terminal")
	}
}
