package main

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"weft/test/lab"
)

func live(ctx context.Context, n *lab.Network, weft, dir string) (err error) {
	daemon, err := lab.NewDaemon(weft, dir, config)
	if err != nil {
		return err
	}
	if err := daemon.Start(ctx, n.Router); err != nil {
		return err
	}
	defer func() {
		if err = errors.Join(err, daemon.Stop(syscall.SIGTERM)); err == nil {
			fmt.Println("\nweft has stopped, and the namespaces are gone.")
		}
	}()

	heading("Traffic from " + lab.Client4 + " to " + lab.Server4 + ", through weft over AF_XDP")
	took, err := lab.Ping(ctx, n.Client, lab.Server4)
	if err != nil {
		return fmt.Errorf("ping: %w", err)
	}
	fmt.Println("ping: answered in", took.Round(time.Microsecond))

	const megabytes = 100
	began := time.Now()
	if err := lab.Transfer(ctx, n.Client, n.Server, lab.Server4+":80", megabytes*1e6); err != nil {
		return fmt.Errorf("TCP transfer: %w", err)
	}
	fmt.Printf("TCP to port 80: %d MB arrived intact in %v\n", megabytes, time.Since(began).Round(time.Millisecond))

	telnet, err := n.Server.Listen(ctx, lab.Server4+":23")
	if err != nil {
		return err
	}
	defer telnet.Close()
	if _, err := n.Client.Dial(ctx, "tcp", telnet.Addr().String()); !errors.Is(err, syscall.ECONNREFUSED) {
		return errors.Join(errors.New("the firewall did not refuse port 23"), err)
	}
	fmt.Println("TCP to port 23: refused by the firewall, though a server listens there")

	for _, command := range commands() {
		heading(command)
		out, err := daemon.Ctl(ctx, command)
		if fmt.Print(out); err != nil {
			return err
		}
	}
	return nil
}

func commands() []string {
	return []string{"show interface", "show firewall", "show errors", "show runtime", "show flows"}
}
