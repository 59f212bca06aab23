package vector

import (
	"os/exec"
	"strings"
	"testing"
)

// Nodes call these for every packet. One that outgrows the compiler's budget slows them all, silently.
const hotHelpers = `(*Vector).Ethernet (*Vector).IP4 (*Vector).IP6 (*Vector).UDP (*Vector).TCP (*Vector).ICMP
	(*Vector).Frame (*Vector).Datagram (*Vector).Segment (*Vector).IPLength
	(*Ethernet).DstWord (*Ethernet).Type MAC.Word (*IP4).Sum (*IP4).Length (*IP4).DecrementTTL (*IP4).FragmentFlags
	(*IP6).PayloadLen IsExtension (*UDP).Whole (*TCP).Span Sum.Fold Sum.Valid (*Hasher).Pair Scale
	(*Mask).Add (*Mask).Has (*Mask).Join (*Mask).Empty (*Mask).Count (*Mask).First`

func TestHotHelpersInline(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the compiler")
	}
	report, err := exec.CommandContext(t.Context(), "go", "build", "-gcflags=-m", ".").CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, report)
	}
	for name := range strings.FieldsSeq(hotHelpers) {
		if !strings.Contains(string(report), ": can inline "+name+"\n") {
			t.Errorf("%s is no longer inlined", name)
		}
	}
}
