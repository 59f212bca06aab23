package nat

import (
	"encoding/binary"

	"weft/dataplane"
	"weft/vector"
)

// What else must change in a packet that is translated.

func clampMSS(b *dataplane.Batch, r dataplane.Row, largest uint16) {
	if b.Proto[r] == vector.ProtoTCP && b.TCP(r).Flags()&vector.SYN != 0 {
		clampOption(b, r, largest)
	}
}

func clampOption(b *dataplane.Batch, r dataplane.Row, largest uint16) {
	if !b.TransportWhole(r) {
		return
	}
	options := b.TCPOptions(r)
	if from, to, _ := vector.FindTCPOption(options, vector.OptionMSS); to-from == 2 && binary.BigEndian.Uint16(options[from:]) > largest {
		vector.Overwrite(options, from, []byte{byte(largest >> 8), byte(largest)}).Mend(b.TCP(r)[vector.TCPChecksum:])
	}
}

// eraseRecordedRoute pads over the options of an IP header in which inside routers and hosts
// write their addresses.
func eraseRecordedRoute(header []byte) {
	const pad, recordRoute, timestamp, traceroute, looseRoute, strictRoute = 1, 7, 68, 82, 131, 137
	for options := header[vector.IP4Len:]; len(options) > 0; {
		option, rest, ok := vector.NextIP4Option(options)
		if !ok {
			option = options
		} else if options = rest; len(option) == 0 {
			break
		}
		if kind := option[0]; !ok || kind == recordRoute || kind == timestamp || kind == traceroute || kind == looseRoute || kind == strictRoute {
			for i := range option {
				option[i] = pad
			}
			vector.SealIP4(header)
		}
	}
}

// identifiers renumbers packets that may be fragmented, so that those of different inside hosts are
// not put together (RFC 7857 §10). A count for each group of destinations keeps one peer from
// reading off the traffic to all others.
type identifiers struct {
	dataplane.Collected
	hasher          vector.Hasher
	worker, workers uint32
	counts          [4096]uint32
}

func newIdentifiers(s *dataplane.Setup) *identifiers {
	return &identifiers{hasher: vector.NewHasher(s.Seed, "identifiers"), worker: uint32(s.Worker), workers: uint32(s.Workers)}
}

func (x *identifiers) renew(b *dataplane.Batch, r dataplane.Row) {
	if b.IPLength(r) > vector.LeastMTU && (b.IP4(r).FragmentWord() == 0 || b.Flags[r]&vector.Reassembled != 0) {
		x.number(b.IP4(r))
	}
}

func (x *identifiers) number(h *vector.IP4) {
	hash := x.hasher.Pair(uint64(h.Address(vector.Source)), uint64(h.Address(vector.Destination)))
	count := &x.counts[hash>>52]
	if *count += x.workers; *count+x.workers > 1<<16 {
		*count = 0
	}
	vector.Replace16(h[vector.IP4ID:], uint16(*count+x.worker)+uint16(hash)).Mend(h[vector.IP4Checksum:])
}
