package synproxy

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"time"

	"weft/conntrack"
	"weft/dataplane"
	"weft/vector"
)

// A cookie is the sequence number of our answer. Its low byte holds what the client offered, and the
// rest authenticates that, the connection and the time.
const (
	offerMSS   = 0x07 // an index into segmentSizes
	offerSACK  = 0x08
	offerShift = 4 // where the window scale starts
	noScaling  = 15

	// period is how long a cookie is made; it is good for another as long.
	period = int64(32 * time.Second)
)

// segmentSizes has common ones. A client is taken to have offered the largest that is within its own.
var segmentSizes = [offerMSS + 1]uint16{216, 536, 1200, 1300, 1360, 1400, 1440, 1460}

// Greeting is what a client's SYN says.
type Greeting struct {
	conntrack.Greeting
	MSS uint16
}

// Cookies makes and checks cookies on one worker.
type Cookies struct {
	cipher  cipher.Block
	message [3 * aes.BlockSize]byte
}

// NewCookies derives the key from a seed.
func NewCookies(seed [32]byte) *Cookies {
	key := sha256.Sum256(append(seed[:], "SYN cookies"...))
	block, _ := aes.NewCipher(key[:16]) // it fails only for a key of another length
	return &Cookies{cipher: block}
}

// seal is CBC-MAC, which is sound for messages of one length.
func (c *Cookies) seal(b *dataplane.Batch, r dataplane.Row, seq uint32, offer uint8, at int64) uint32 {
	m := &c.message
	*m = [len(m)]byte{44: offer, 45: uint8(b.Flags[r] & vector.Six)}
	src, dst := b.AddressBytes(r)
	copy(m[:], src)
	copy(m[16:], dst)
	copy(m[32:36], b.TCP(r)[:])
	binary.BigEndian.PutUint32(m[36:], seq)
	binary.BigEndian.PutUint32(m[40:], uint32(at/period))
	binary.BigEndian.PutUint16(m[46:], uint16(b.VRF[r]))
	mac := m[:aes.BlockSize]
	for rest := m[aes.BlockSize:]; ; rest = rest[aes.BlockSize:] {
		if c.cipher.Encrypt(mac, mac); len(rest) == 0 {
			return binary.BigEndian.Uint32(mac)<<8 | uint32(offer)
		}
		subtle.XORBytes(mac, mac, rest)
	}
}

// make returns the cookie for the SYN in row r.
func (c *Cookies) make(b *dataplane.Batch, r dataplane.Row, g Greeting) uint32 {
	offer := uint8(len(segmentSizes) - 1)
	for offer > 0 && segmentSizes[offer] > g.MSS {
		offer--
	}
	if g.SACK {
		offer |= offerSACK
	}
	if !g.Scaling {
		g.Shift = noScaling
	}
	return c.seal(b, r, g.Seq, offer|g.Shift<<offerShift, b.Time[r])
}

// Check reports whether the TCP segment in row r acknowledges a cookie, and what the SYN had said.
func (c *Cookies) Check(b *dataplane.Batch, r dataplane.Row) (g Greeting, cookie uint32, ok bool) {
	h := b.TCP(r)
	if !b.TransportWhole(r) || h.Flags()&(vector.SYN|vector.RST|vector.ACK) != vector.ACK {
		return g, 0, false
	}
	cookie = h.Ack() - 1
	offer := uint8(cookie)
	// If its ACK was lost, the client probes our closed window from one number back.
	for _, g.Seq = range [...]uint32{h.Seq() - 1, h.Seq()} {
		if ok = c.seal(b, r, g.Seq, offer, b.Time[r]) == cookie || c.seal(b, r, g.Seq, offer, b.Time[r]-period) == cookie; ok {
			break
		}
	}
	g.MSS, g.SACK, g.Scaling = segmentSizes[offer&offerMSS], offer&offerSACK != 0, offer>>offerShift != noScaling
	if g.Scaling {
		g.Shift = offer >> offerShift
	}
	g.Window = uint16(min(uint32(h.Window())<<g.Shift, 0xffff))
	return g, cookie, ok
}
