package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"weft/test/lab"
)

func TestBulkTCPThroughTheFirewall(t *testing.T) {
	size := 1 << 30
	if testing.Short() {
		size = 16 << 20
	}
	for _, workers := range []string{"1", "2"} {
		t.Run("workers="+workers, func(t *testing.T) {
			n := newNetwork(t, 2)
			d := n.route(outbound, "--workers", workers)
			ctx, cancel := context.WithTimeout(t.Context(), 5*patience)
			defer cancel()
			must(t, lab.Transfer(ctx, n.Client, n.Server, lab.Server4+":80", int64(size)))

			flows := show[flowRow](d, "show flows")
			if !slices.ContainsFunc(flows, func(f flowRow) bool { return f.Dport == 80 && f.Bytes > size && f.ReplyPackets > 0 }) {
				t.Errorf("no flow has counted the transfer: %+v", flows)
			}
			d.ctl("firewall del outbound").succeeds()
			d.wantNoLeak()
		})
	}
}

// Each new connection may come in on either queue, and its two directions on different ones.
func TestManyConnectionsOverTwoQueues(t *testing.T) {
	t.Parallel()
	for _, workers := range []string{"1", "2", "3"} {
		n := newNetwork(t, 2)
		d := n.route(outbound, "--workers", workers)
		for _, v := range versions() {
			for port := range 12 {
				must(t, lab.Transfer(patiently(t), n.Client, n.Server, v.serverPort(8000+port), 200_000))
			}
		}
		if flows := show[flowRow](d, "show flows"); len(flows) != 24 {
			t.Errorf("%s workers have %d flows for 24 connections: %+v", workers, len(flows), flows)
		}
		d.stop()
	}
}

// exchange sends a datagram, and returns what arrives at the other socket and where from.
func exchange(t *testing.T, from, to net.PacketConn, address net.Addr, payload []byte) ([]byte, net.Addr) {
	t.Helper()
	_, err := from.WriteTo(payload, address)
	must(t, err, to.SetReadDeadline(time.Now().Add(patience)))
	arrived := make([]byte, 1<<16)
	size, sender, err := to.ReadFrom(arrived)
	must(t, err)
	return arrived[:size], sender
}

func (n network) listenUDP(host *lab.Host, address string) net.PacketConn {
	n.t.Helper()
	conn, err := host.ListenUDP(patiently(n.t), endpoint(address, 0))
	must(n.t, err)
	n.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// The hosts leave checksums to their veth, and drop a datagram whose checksum nobody has finished.
func TestUDPBothWays(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 2)
	n.route(outbound, "--workers", "2")
	for _, v := range versions() {
		client, server := n.listenUDP(n.Client, v.client), n.listenUDP(n.Server, v.server)
		for _, size := range []int{0, 1, 17, 18, 19, 1001, 1452} {
			payload := bytes.Repeat([]byte{byte(size)}, size)
			request, sender := exchange(t, client, server, server.LocalAddr(), payload)
			if reply, _ := exchange(t, server, client, sender, request); !bytes.Equal(reply, payload) {
				t.Errorf("%s: %d bytes came back as %x", v.name, size, reply)
			}
		}
	}
}

func TestFirewallRefusesAndDrops(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	d := n.route("firewall add reject from lan proto tcp dport 23\n" + outbound)
	for _, v := range versions() {
		telnet, err := n.Server.Listen(patiently(t), v.serverPort(23))
		must(t, err)
		defer telnet.Close()
		if _, err := n.Client.Dial(patiently(t), "tcp", v.serverPort(23)); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("%s: port 23 gave %v, want a refusal", v.name, err)
		}

		// Nothing shows a silent drop at the far end, except that a later datagram is the first to come.
		client, server := n.listenUDP(n.Client, v.client), n.listenUDP(n.Server, v.server)
		d.ctl("clear errors").succeeds()
		_, err = server.WriteTo([]byte("unasked"), client.LocalAddr())
		must(t, err)
		eventually(t, func() error {
			if drops := show[errorRow](d, "show errors"); !slices.ContainsFunc(drops, func(e errorRow) bool { return e.Node == "firewall" }) {
				return fmt.Errorf("the firewall has dropped nothing: %+v", drops)
			}
			return nil
		})
		exchange(t, client, server, server.LocalAddr(), []byte("question"))
		if got, _ := exchange(t, server, client, client.LocalAddr(), []byte("answer")); string(got) != "answer" {
			t.Errorf("%s: the client got %q", v.name, got)
		}
	}
}

// Only worker 0 has a queue. What it hands to worker 1 must come back to be sent, or be freed there
// and find its way back to the pool.
func TestOneWayTrafficWithTwoWorkersOnOneQueue(t *testing.T) {
	t.Parallel()
	const buffers, burst, sources = 8192, 64, 32
	n := newNetwork(t, 1)
	d := n.route("firewall add deny from lan proto udp dport 9 name discard\n"+outbound, "--workers", "2", "--buffers", strconv.Itoa(buffers))
	// Workers own pairs of addresses, by a random key. With so many pairs, each has some.
	var clients []net.PacketConn
	for i := range sources {
		address := fmt.Sprint("10.0.0.", 100+i)
		must(t, n.Client.AddAddress("eth0", address+"/24"))
		clients = append(clients, n.listenUDP(n.Client, address))
	}
	server := n.listenUDP(n.Server, lab.Server4)
	denied := &net.UDPAddr{IP: net.ParseIP(lab.Server4), Port: 9}
	must(t, server.SetReadDeadline(time.Now().Add(2*patience)))
	for sent := 0; sent < 4*buffers; sent += burst { // in step with the server, so that no ring overflows
		for i := range burst {
			_, errDenied := clients[i%sources].WriteTo([]byte("denied"), denied)
			_, err := clients[i%sources].WriteTo([]byte("one way"), server.LocalAddr())
			must(t, errDenied, err)
		}
		for i := range burst {
			if _, _, err := server.ReadFrom(make([]byte, 16)); err != nil {
				t.Fatalf("after %d datagrams: %v", sent+i, err)
			}
		}
	}

	var packets [2]int
	for _, f := range show[flowRow](d, "show flows") {
		packets[f.Worker] += f.Packets
	}
	if packets[0] == 0 || packets[1] == 0 || packets[0]+packets[1] != 4*buffers {
		t.Errorf("the workers have counted %v packets, want %d between them", packets, 4*buffers)
	}
	d.script("firewall del outbound", "firewall del discard").succeeds()
	d.wantNoLeak()
}
