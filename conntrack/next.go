package conntrack

import "weft/vector"

// Next returns the segment without data that an end of a TCP flow could send now, as that end sees it.
func (s *Saved) Next(d Direction) (seq, ack uint32, flags uint8) {
	sender, receiver := &s.tcp.peers[d], &s.tcp.peers[d^1]
	switch {
	case s.State >= TimeWait: // another connection
		return sender.end + 1<<20, 0, vector.SYN
	case s.State == SynSent && d == Original:
		return sender.isn, 0, vector.SYN
	case s.State < Established && d == Reply:
		return sender.isn, receiver.end, vector.SYN | vector.ACK
	case s.has(savedProxied) && d == Original:
		return sender.end, receiver.end + s.cookie - receiver.isn, vector.ACK
	}
	return sender.end, receiver.end, vector.ACK
}
