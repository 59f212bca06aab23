package protocol

import (
	"net"

	"weft/dataplane/private"
)

const network = "unixpacket"

// Listen makes a master's socket, as [private.Listen] does.
func Listen(path string) (*net.UnixListener, error) { return private.Listen(network, path) }

func dial(path string) (*net.UnixConn, error) {
	return net.DialUnix(network, nil, &net.UnixAddr{Net: network, Name: path})
}
