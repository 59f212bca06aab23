package sinks

import (
	"encoding/json"
	"testing"

	"weft/nodes/stream"
	"weft/nodes/stream/row"
)

func TestTextStaysText(t *testing.T) {
	from := stream.Info{Schema: row.Schema{{Name: "name", Type: row.Text}}}
	for text, cell := range map[string]string{
		"no-room": "no-room", "=1+1": "'=1+1", "-a": "'-a", "+a": "'+a", "@a": "'@a", "＝1": "'＝1", "a; =1": "a; '=1", "\t=1": "\"\t'=1\"",
		"a;=1": "a;'=1", "a,\"b\"\n=1": "\"a,\"\"b\"\"\n'=1\"", "\x1b[2J\\": "\x1b[2J\\",
	} {
		r := &row.Row{Values: []row.Value{{Text: text}}}
		if got := string(commaSeparated(from).append(nil, r)); got != cell+",0,false\n" {
			t.Errorf("%q became %q", text, got)
		}
		var back struct{ Name string }
		if err := json.Unmarshal(jsonLines(from).append(nil, r), &back); err != nil || back.Name != text {
			t.Errorf("%q came back as %q: %v", text, back.Name, err)
		}
	}
}
