package flood

import (
	"encoding/json"
	"fmt"
	"io"
	"net/netip"
	"testing"

	"weft/vector"
)

// While a listing is read, a packet passes again and again in a flow a little further down it. Each
// must show in its row, which it cannot if the worker is held for, or copies, much at a time.
func TestListingAMillionFlowsKeepsTrafficMoving(t *testing.T) {
	const ahead = 2000 // beyond what one visit and the output's buffers hold
	flows := scaled(1_000_000)
	r := newRouter(t, 1, fmt.Sprint("set conntrack timeout syn-sent 3600\nset conntrack limit ", flows))
	r.pass(0, flows, syn)

	listing, out := io.Pipe()
	defer listing.Close()
	go func() { out.CloseWithError(r.print("show flows", out)) }()
	rows := json.NewDecoder(listing)
	_, err := rows.Token()
	must(t, err)
	listed := 0
	for ; rows.More(); listed++ {
		var row struct {
			Src     netip.Addr
			Replies int `json:"reply_packets"`
		}
		must(t, rows.Decode(&row))
		probed := listed > 0 && listed%ahead == 0
		if row.Src != vector.Addr4(firstClient.Address()+uint32(listed)) || (row.Replies == 1) != probed {
			t.Fatalf("row %d is %+v", listed, row)
		}
		if listed%ahead == 0 && listed+ahead < flows {
			r.pass(listed+ahead, 1, synAck)
		}
	}
	if listed != flows {
		t.Errorf("%d flows of %d were listed", listed, flows)
	}
}
