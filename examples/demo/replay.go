package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"weft/test/lab"
	"weft/test/packets"
)

func replay(ctx context.Context, weft, dir string) error {
	configPath, capturePath := filepath.Join(dir, "weft.conf"), filepath.Join(dir, "demo.pcap")
	err := errors.Join(
		os.WriteFile(configPath, []byte(config), 0o644),
		os.WriteFile(capturePath, packets.Capture(packets.Spaced(traffic()...)...), 0o644))
	if err != nil {
		return err
	}
	heading("The capture: a ping, a TCP transfer of 1 MB to port 80, and a connection to port 23 that is to be refused")
	for _, command := range commands() {
		heading(command)
		c := exec.CommandContext(ctx, weft, "replay", configPath, "--in", "auto="+capturePath, "-e", command)
		c.Stdout, c.Stderr = os.Stdout, os.Stderr
		if err := c.Run(); err != nil {
			return fmt.Errorf("weft replay: %w", err)
		}
	}
	return nil
}

func traffic() [][]byte {
	const window, size = 65535, 1000
	ping := packets.Between(lab.Client4, lab.Server4)
	frames := [][]byte{ping.Echo(1), ping.Reversed().EchoReply(1)}

	out := packets.Between(lab.Client4+":40000", lab.Server4+":80")
	add := func(way packets.IP, flags string, seq, ack uint32, data int) {
		frames = append(frames, way.TCP(packets.Segment{Flags: flags, Seq: seq, Ack: ack, Window: window, Data: data}))
	}
	add(out, "S", 0, 0, 0)
	add(out.Reversed(), "SA", 0, 1, 0)
	sent := uint32(1)
	for ; sent < 1e6; sent += size {
		add(out, "A", sent, 1, size)
		add(out.Reversed(), "A", 1, sent+size, 0)
	}
	add(out, "FA", sent, 1, 0)
	add(out.Reversed(), "FA", 1, sent+1, 0)
	add(out, "A", sent+1, 2, 0)

	add(packets.Between(lab.Client4+":40001", lab.Server4+":23"), "S", 0, 0, 0)
	return frames
}
