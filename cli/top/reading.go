package top

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"weft/cli/socket"
	"weft/dataplane"
	"weft/dataplane/control"
)

type link struct {
	Name, State string
	RxPackets   uint64 `json:"rx_packets"`
	RxBytes     uint64 `json:"rx_bytes"`
	RxMissed    uint64 `json:"rx_missed"`
	TxPackets   uint64 `json:"tx_packets"`
	TxBytes     uint64 `json:"tx_bytes"`
}

type node struct {
	Node           string
	Calls, Packets uint64
	TimedNanos     uint64 `json:"timed_ns"`
	TimedPackets   uint64 `json:"timed_packets"`
	Dropped        map[string]uint64
}

type reading struct {
	time   time.Time
	totals [1]dataplane.Totals
	links  []link
	nodes  []node
}

func read(ctx context.Context, client *socket.Client) (*reading, error) {
	var documents bytes.Buffer
	script := control.Script{Text: strings.NewReader("show packets\nshow interface\nshow graph")}
	if err := client.Execute(ctx, script, control.Output{Writer: &documents, JSON: true}); err != nil {
		return nil, err
	}
	r, decoder := &reading{time: time.Now()}, json.NewDecoder(&documents)
	return r, errors.Join(decoder.Decode(&r.totals), decoder.Decode(&r.links), decoder.Decode(&r.nodes))
}

// growth takes a counter that has fallen to have been cleared.
func growth(before, now uint64) float64 {
	if now < before {
		return float64(now)
	}
	return float64(now - before)
}

func byName[T any](rows []T, name func(T) string) map[string]T {
	found := make(map[string]T, len(rows))
	for _, row := range rows {
		found[name(row)] = row
	}
	return found
}
