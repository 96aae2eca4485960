package session

import (
	"errors"
	"fmt"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/suspend"
)

// largestPreludeReply bounds what a peer that may not be ZooKeeper at all can make us read.
const largestPreludeReply = 64 << 10

// A Credential is what ZooKeeper's addauth takes.
type Credential struct {
	Scheme string
	Secret []byte
}

// A prelude is what is said on a link before the session uses it, one round trip at a time.
type prelude struct {
	*link
	// patience is for each round trip, so that a login's further steps do not make a server seem slow.
	patience time.Duration
}

// greet opens or resumes the session and logs in. No call can get ahead of the credentials.
func (p prelude) greet() error {
	s := p.session
	s.mu.Lock()
	handshake := proto.Handshake{Seen: s.seen, Timeout: s.config.SessionTimeout, Session: s.id, Password: s.password}
	s.mu.Unlock()
	if err := p.shakeHands(&handshake); err != nil {
		return err
	}
	resuming := handshake.Session != 0
	switch {
	case p.greeting.Session == 0:
		return errExpired
	case resuming && p.greeting.Session != handshake.Session:
		// ClickHouse Keeper does this. Our nodes belong to the old session, which nobody keeps alive.
		p.closeSession()
		return errOtherSession
	}
	err := p.authenticate()
	if err == nil && !resuming {
		err = p.readConfig()
	}
	if err != nil {
		return err
	}
	return p.conn.SetDeadline(time.Time{})
}

func (p prelude) shakeHands(handshake *proto.Handshake) error {
	p.awake = suspend.Now()
	p.greeted = time.Now()
	frame, err := p.exchange(handshake.Append(nil))
	if err != nil {
		return err
	}
	p.roundTrip = time.Since(p.greeted)
	p.greeting, err = proto.ParseGreeting(frame)
	return err
}

// closeSession ends the session that the link was given, if that is not ours. It does not
// wait, since the session would expire anyway.
func (p prelude) closeSession() {
	request := proto.Request{Op: proto.Op{Kind: proto.Close}}
	_, _ = p.conn.Write(request.Append(nil, preludeXid))
}

func (p prelude) authenticate() error {
	if err := p.authenticateSASL(); err != nil {
		return fmt.Errorf("SASL authentication: %w", err)
	}
	for _, c := range p.session.config.Credentials {
		if _, err := p.request(proto.Op{Kind: proto.Auth, Path: c.Scheme, Data: c.Secret}); err != nil {
			return fmt.Errorf("%s authentication: %w", c.Scheme, err)
		}
	}
	return nil
}

func (p prelude) authenticateSASL() error {
	mechanism := p.session.config.SASL
	if mechanism == nil {
		return nil
	}
	var broken error
	err := mechanism(p.server, func(token []byte) ([]byte, error) {
		token, broken = p.request(proto.Op{Kind: proto.SASL, Data: token})
		return token, broken
	})
	if broken == nil && err != nil {
		return proto.Alias(err.Error(), zk.ErrAuthFailed, err)
	}
	return broken
}

// readConfig finds out whether the server is part of an ensemble. It also draws out a
// server that demands other credentials, which says so only in answer to a request.
func (p prelude) readConfig() error {
	s := p.session
	config, err := p.request(proto.Op{Kind: proto.Get, Path: configPath})
	missing := errors.Is(err, zk.ErrNoNode)
	if err != nil && !missing && !errors.Is(err, zk.ErrNoAuth) {
		return err
	}
	if len(config) > 0 && !s.config.Fixed {
		s.pool.follow()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.alone = err == nil && len(config) == 0
	// Only ZooKeeper 3.5 and later have that node. Others may hang up on the requests that the session can do without.
	s.cannotUnwatch = missing
	s.budget.cannotRecount = missing
	return nil
}

// request makes one round trip, and returns the data in the reply.
func (p prelude) request(op proto.Op) ([]byte, error) {
	request := proto.Request{Op: op}
	xid := int32(preludeXid)
	if op.Kind == proto.Auth {
		xid = proto.AuthXid
	}
	frame, err := p.exchange(request.Append(nil, xid))
	if err != nil {
		return nil, err
	}
	h := proto.ParseHeader(frame)
	if h.Code != proto.OK {
		return nil, h.Code.Err()
	}
	p.zxid = max(p.zxid, h.Zxid)
	var result proto.Result
	_, err = request.Decode(frame[proto.HeaderSize:], &result)
	return result.Data, err
}

func (p prelude) exchange(frame []byte) ([]byte, error) {
	_ = p.conn.SetDeadline(time.Now().Add(p.patience)) // If the connection is closed, the write says so.
	if _, err := p.conn.Write(frame); err != nil {
		return nil, err
	}
	return p.readFrame(proto.HeaderSize, largestPreludeReply)
}
