// Demo shows weft at work as a firewall: between two network namespaces of its own if it may make
// them, and otherwise on a generated capture. It takes the path of the weft binary.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"weft/bpf"
	"weft/test/lab"
)

const config = lab.Routing + `firewall add reject from lan to wan proto tcp dport 23 name no-telnet
firewall add permit from lan to wan name outbound
`

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: demo WEFT-BINARY")
		os.Exit(2)
	}
	if err := demo(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "the demo failed:", err)
		os.Exit(1)
	}
}

func demo(weft string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "weft-demo")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	heading("The configuration")
	fmt.Print(config)
	network, err := lab.NewNetwork(1)
	if err == nil {
		defer network.Close()
		err = bpf.Probe() // in a container, root may have namespaces and still no AF_XDP
	}
	if err != nil {
		fmt.Printf("\nThis runs on a capture, since live traffic needs root and AF_XDP (%v).\n", err)
		return replay(ctx, weft, dir)
	}
	return live(ctx, network, weft, dir)
}

func heading(text string) { fmt.Printf("\n== %s\n", text) }
