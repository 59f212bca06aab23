package protocol

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
)

// Request is the interface that a client asks for.
type Request struct {
	ID     uint32
	secret string
}

// Knows reports whether the client gave the secret. All know the empty one.
func (r Request) Knows(secret string) bool {
	return secret == "" || subtle.ConstantTimeCompare([]byte(r.secret), []byte(secret)) == 1
}

// Accept makes a session of a new connection, if admit has no objection, or else closes it.
func Accept(ctx context.Context, conn *net.UnixConn, admit func(Request) error) (*Session, error) {
	return establish(ctx, conn, func(s *Session) error {
		request, err := s.greet()
		if err == nil {
			err = admit(request)
		}
		if err == nil {
			err = s.takeOffer()
		}
		if err != nil {
			return err
		}
		return send(conn, encode(kindConnected, connect{name(interfaceName(request.ID))}), noFile)
	})
}

func (s *Session) greet() (Request, error) {
	h := hello{
		Name: name(program), MinVersion: version, MaxVersion: version, LastRegion: maxRegions - 1,
		LastToClient: MaxQueues - 1, LastToServer: MaxQueues - 1, MaxLog2Size: maxLog2Size,
	}
	if err := send(s.conn, encode(kindHello, h), noFile); err != nil {
		return Request{}, err
	}
	m, err := expect(s.conn, kindInit)
	client := decode[introduction](m)
	switch s.Peer = text(client.Name[:]); {
	case err != nil:
	case client.Version != version:
		err = fmt.Errorf("the client has version %#x, and not %#x", client.Version, version)
	case client.Mode != 0:
		err = errors.New("only Ethernet mode is supported")
	}
	return Request{client.ID, text(client.Secret[:])}, err
}

// offer is what a client has described so far.
type offer struct {
	regions []region
	rings   []offeredRing
	counts  [2]uint16 // of rings, by direction
}

type offeredRing struct {
	addRing
	interrupt file
}

func (s *Session) takeOffer() error {
	var o offer
	for {
		if err := send(s.conn, encode(kindAck, ack{}), noFile); err != nil {
			return err
		}
		m, err := receive(s.conn)
		if err != nil {
			return err
		}
		if m.kind == kindConnect {
			return s.attach(&o)
		}
		s.files = append(s.files, m.file)
		if err := o.add(m); err != nil {
			return err
		}
	}
}

func (o *offer) add(m message) error {
	switch m.kind {
	case kindAddRegion:
		r := decode[addRegion](m)
		if int(r.Index) != len(o.regions) || r.Index >= maxRegions {
			return fmt.Errorf("region %d is out of order, or one too many", r.Index)
		}
		o.regions = append(o.regions, region{m.file, r.Size})
		return nil
	case kindAddRing:
		r := decode[addRing](m)
		count := &o.counts[r.Flags&toServer]
		if r.Index != *count || r.Index >= MaxQueues {
			return fmt.Errorf("ring %d is out of order, or one too many", r.Index)
		}
		if r.PrivateHeader != 0 {
			return errors.New("private headers are not supported")
		}
		*count++
		o.rings = append(o.rings, offeredRing{r, m.file})
		return m.file.checkEventFile()
	}
	return unexpected(m)
}

func (s *Session) attach(o *offer) error {
	if o.counts[0] == 0 || o.counts[toServer] == 0 {
		return errors.New("there must be a ring each way")
	}
	if err := s.memory.mapRegions(o.regions); err != nil {
		return err
	}
	for _, offered := range o.rings {
		r, err := s.addRing(offered.addRing, offered.interrupt, 0)
		if err != nil {
			return err
		}
		found := false
		if s.Touch(func() { found = r.header.cookie == cookie }); !found {
			return fmt.Errorf("ring %d is not where the client says", offered.Index)
		}
	}
	return nil
}
