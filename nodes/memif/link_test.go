package memif_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"weft/dataplane"
	"weft/nodes/memif/protocol"
	"weft/test/kit"
	"weft/test/packets"
)

func TestTwoRoutersPingAndReconnect(t *testing.T) {
	for _, options := range []string{"", "rx-mode polling", "secret s3cret rx-queues 3 tx-queues 2 ring-size 8 buffer-size 64"} {
		t.Run(options, func(t *testing.T) {
			path := socketPath(t)
			slave := newRouter(t, 2, path, "slave "+options, 2)
			slave.await("no-carrier", "no such file")
			master := newRouter(t, 1, path, "master "+options, 1)
			for _, leaver := range []string{"master", "slave", ""} {
				master.await("up", "master")
				slave.await("up", "slave")
				_, err := master.run("ping 10.0.0.2 repeat 1")
				must(t, err)
				switch leaver {
				case "master":
					must(t, master.Close())
					slave.await("no-carrier", "")
					master = newRouter(t, 3, path, "master "+options, 1)
				case "slave":
					must(t, slave.Close())
					master.await("no-carrier", "")
					slave = newRouter(t, 1, path, "slave "+options, 2)
				}
			}
		})
	}
}

// reflecting makes a router send what is for 10.0.0.9 back out of its link.
const reflecting = "set interface mac address link 02:00:00:00:00:01\nset ip neighbor link 10.0.0.9 02:00:00:00:00:09 static"

func reflected(payload []byte) []byte {
	frame := packets.Between("10.0.0.8:1", "10.0.0.9:2").UDP(payload)
	copy(frame, []byte{2, 0, 0, 0, 0, 1})
	return frame
}

// collect returns the payloads of the UDP packets that have come to a peer.
func collect(peer *protocol.Session) (payloads [][]byte) {
	for _, r := range peer.Receivers {
		for r.Waiting() {
			var frame []byte
			positions, lengths := r.TakeChain()
			for i, position := range positions {
				frame = append(frame, peer.Memory()[position:][:lengths[i]]...)
			}
			if frame[5] == 9 {
				payloads = append(payloads, frame[42:])
			}
		}
		r.Release()
	}
	return payloads
}

func TestEveryLengthCrossesEveryQueue(t *testing.T) {
	for _, layout := range []protocol.Layout{
		{RxQueues: 1, TxQueues: 3, RingSize: 128, BufferSize: 128},
		{RxQueues: 3, TxQueues: 3, RingSize: 8, BufferSize: 2048},
	} {
		path := socketPath(t)
		r := newRouter(t, 2, path, "master", 1)
		must(t, r.Configure(reflecting))
		peer, err := protocol.Client{Path: path, ID: 7, Layout: layout}.Dial(t.Context())
		must(t, err)
		defer peer.Close()
		r.await("up", "")
		collect(peer)
		for i, length := range []int{18, 22, 23, 86, 87, 1472, 1750, 1751, 2006, 2007, 8972} {
			payload := bytes.Repeat([]byte{byte(i), 1, 2, 3, 4, 5, 6}, length)[:length]
			sender := peer.Senders[i%3]
			sender.SendChain(reflected(payload))
			sender.Publish()
			eventually(t, func() error {
				if got := collect(peer); len(got) != 1 || !bytes.Equal(got[0], payload) {
					return fmt.Errorf("%+v: %d bytes did not come back", layout, length)
				}
				return nil
			})
		}
	}
}

func TestThePacketPathAllocatesNothing(t *testing.T) {
	path := socketPath(t)
	r := newRouter(t, 1, path, "master", 1)
	must(t, r.Configure(reflecting))
	peer, err := protocol.Client{Path: path, ID: 7, Layout: protocol.Layout{RxQueues: 1, TxQueues: 1, RingSize: 8, BufferSize: 128}}.Dial(t.Context())
	must(t, err)
	defer peer.Close()
	r.await("up", "")
	// Frozen, since a build that is still due would visit the worker that the test steps.
	must(t, r.Freeze(func() error {
		r.Engine.Stop()
		wantNoAllocations(t, r.Engine.Worker(0), peer)
		return nil
	}))
}

func wantNoAllocations(t *testing.T, worker *dataplane.Worker, peer *protocol.Session) {
	t.Helper()
	collect(peer)
	short, long, back := reflected(make([]byte, 18)), reflected(make([]byte, 200)), 0
	allocations := testing.AllocsPerRun(99, func() {
		peer.Senders[0].SendChain(short)
		peer.Senders[0].SendChain(long)
		peer.Senders[0].Publish()
		worker.Step(0)
		for ; peer.Receivers[0].Waiting(); back++ {
			peer.Receivers[0].TakeChain()
		}
		peer.Receivers[0].Release()
	})
	if allocations != 0 || back < 200 {
		t.Errorf("%v allocations a round, and %d packets back", allocations, back)
	}
}

func TestAMasterTellsASlaveWhyItIsRefused(t *testing.T) {
	path := socketPath(t)
	master := newRouter(t, 1, path, "master secret right", 1)
	newRouter(t, 1, path, "slave secret wrong", 2).await("no-carrier", "the secret is wrong")
	newRouter(t, 1, path, "slave secret right", 2).await("up", "")
	third := newRouter(t, 1, path, "slave secret right", 2)
	third.await("no-carrier", "has a peer already")

	must(t, third.Configure("delete interface link\ncreate interface memif socket-id 1 id 8 slave name link\nset interface state link up"))
	third.await("no-carrier", "no master with id 8")
	must(t, master.Configure("create interface memif socket-id 1 id 8 master"))
	third.await("up", "")
}

func TestTheSocketLastsAsLongAsItsMasters(t *testing.T) {
	path, other := socketPath(t), socketPath(t)
	exists := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}
	master, slave := newRouter(t, 1, path, "master secret old", 1), newRouter(t, 1, path, "slave secret new", 2)
	must(t, master.Configure("delete interface link\ncreate interface memif socket-id 1 id 7 master secret new"))
	slave.await("up", "")
	err := master.Configure(fmt.Sprintf(`create memif socket id 2 filename %s
		create memif socket id 3 filename %[1]s/below
		create interface memif socket-id 2 master
		create interface memif socket-id 3 master`, other))
	if err == nil || exists(other) {
		t.Errorf("a transaction that had to fail gave %v, and left its socket: %v", err, exists(other))
	}
	if must(t, master.Configure("delete interface memif1/7\ndelete memif socket id 1")); exists(path) {
		t.Error("the socket outlasts its master")
	}
}

func TestCommands(t *testing.T) {
	path := socketPath(t)
	config := `create memif socket id 1 filename ` + path + `
create interface memif socket-id 1 id 0 master name memif1/0
create interface memif socket-id 1 id 2 slave name b secret "a b" rx-mode polling ring-size 8 buffer-size 64 rx-queues 2 tx-queues 3
`
	r := kit.New(t, strings.Replace(config, "id 0 master name memif1/0", "master", 1), kit.Options{})
	if got := r.Run("show config"); got != config {
		t.Errorf("show config gives:\n%s", got)
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("a stand-in device made the socket")
	}
	const slave = "create interface memif socket-id 1 slave name c "
	for line, want := range map[string]string{
		"create memif socket id 1 filename /a":                           "is already",
		"create memif socket id 2 filename @a":                           "abstract",
		"create memif socket id 2 filename /" + strings.Repeat("a", 107): "at most 107",
		"delete memif socket id 1":                                       "memif1/0 uses",
		"delete memif socket id 2":                                       "no memif socket 2",
		"create interface memif master":                                  "no memif socket 0",
		"create interface memif socket-id 1 master name c":               "already used",
		slave + "ring-size 1000":                                         "power of two",
		slave + "rx-queues 0":                                            "from 1 to 64",
		slave + "ring-size 16384 buffer-size 65535 rx-queues 9":          "MiB",
		slave + "secret " + strings.Repeat("a", 24):                      "at most 23",
	} {
		if _, err := r.Try(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}
