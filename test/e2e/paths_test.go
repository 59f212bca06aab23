package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestATakeoverMovesNoFlowToAnotherPath(t *testing.T) {
	t.Parallel()
	const link = "create interface pcap name %[1]s\nset interface state %[1]s up\nset interface ip address %[1]s 10.%[2]d.0.1/24\n"
	d := start(t, "create loopback interface\n"+fmt.Sprintf(link, "lan", 0)+fmt.Sprintf(link, "left", 1)+fmt.Sprintf(link, "right", 2)+
		"delete interface loop0\nip route add 0.0.0.0/0 via 10.1.0.2 left\nip route add 0.0.0.0/0 via 10.2.0.2 right\n")
	ways := func() (all string) {
		for port := range 16 {
			fate := d.ctl(fmt.Sprintf("explain from lan udp 10.0.0.5:%d 203.0.113.9:53", 1000+port)).succeeds()
			all += fmt.Sprintln(strings.Contains(fate, "left"), strings.Contains(fate, "right"))
		}
		return all
	}
	before := ways()
	wantText(t, before, "true")
	d = launch{}.takeOver(d, d.ctl("show config").succeeds())
	if after := ways(); after != before {
		t.Errorf("flows went\n%sand now go\n%s", before, after)
	}
}
