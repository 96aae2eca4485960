package wire

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/suspend"
)

// A Credential is what ZooKeeper's addauth takes.
type Credential struct {
	Scheme string
	Secret []byte
}

// greet sends the library's handshake and authenticates. Only then may the library
// read the reply, so no request can get ahead of the credentials.
func (d *dialer) greet(l *link, handshake []byte) error {
	err := l.handshake(handshake)
	switch {
	case errors.Is(err, ErrSessionLost):
		l.session.expired(err)
		return err
	case err == nil:
		d.succeeded(l.server)
		return l.SetDeadline(time.Time{})
	}
	return d.failed(l.server, explain(err))
}

// explain says what a handshake's failure means.
func explain(err error) error {
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("the server hung up: it may be starting, without a quorum, at its connection limit or expecting TLS")
	case timedOut(err):
		return fmt.Errorf("no answer to the handshake: %w", err)
	}
	return err
}

func (l *link) handshake(request []byte) error {
	l.awake = suspend.Now()
	l.greeted = time.Now()
	reply, err := l.exchange(request)
	if err != nil {
		return err
	}
	if l.greeting, err = parseGreeting(reply); err != nil {
		return err
	}
	if l.greeting.id == 0 {
		return errExpired
	}
	// ClickHouse Keeper does this. Our nodes belong to the old session, which nobody keeps alive.
	if asked := askedSession(request); asked != 0 && asked != l.greeting.id {
		l.closeSession()
		return errOtherSession
	}
	l.unread = appendBytes(nil, reply)
	if err := l.authenticate(); err != nil || l.session.ID() != 0 {
		return err
	}
	return l.readConfig()
}

// closeSession ends the session that the link was given, if that is not ours. It does not
// wait, since the session would expire anyway.
func (l *link) closeSession() { _, _ = l.Conn.Write(requestFrame(xidPrelude, opClose, nil)) }

func (l *link) authenticate() error {
	if err := l.authenticateSASL(); err != nil {
		return fmt.Errorf("SASL authentication: %w", err)
	}
	for _, c := range l.session.config.Credentials {
		body := appendBytes(appendBytes(appendInt32(nil, 0), []byte(c.Scheme)), c.Secret)
		if _, err := l.request(xidAuth, opAuth, body); err != nil {
			return fmt.Errorf("%s authentication: %w", c.Scheme, err)
		}
	}
	return nil
}

func (l *link) authenticateSASL() error {
	mechanism := l.session.config.SASL
	if mechanism == nil {
		return nil
	}
	var broken error
	err := mechanism(l.server, func(token []byte) ([]byte, error) {
		if token, broken = l.request(xidPrelude, opSASL, appendBytes(nil, token)); broken == nil {
			token, broken = parseBytes(token)
		}
		return token, broken
	})
	if broken == nil && err != nil {
		return alias(err.Error(), zk.ErrAuthFailed, err)
	}
	return broken
}

// readConfig finds out whether the server is part of an ensemble. It also draws out a
// server that demands other credentials, which says so only in answer to a request.
func (l *link) readConfig() error {
	const noWatch = 0
	config, err := l.request(xidPrelude, opGet, append(appendBytes(nil, []byte(configPath)), noWatch))
	if errors.Is(err, zk.ErrNoNode) || errors.Is(err, zk.ErrNoAuth) {
		return nil
	}
	if err == nil {
		config, err = parseBytes(config)
	}
	if err != nil {
		return err
	}
	s := l.session
	if len(config) > 0 && !s.config.Fixed {
		s.pool.follow()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.alone = len(config) == 0
	return nil
}

// request makes one round trip before the library has the connection, and returns
// the reply's body.
func (l *link) request(xid, opcode int32, body []byte) ([]byte, error) {
	reply, err := l.exchange(requestFrame(xid, opcode, body))
	if err != nil {
		return nil, err
	}
	h := parseHeader(reply)
	if h.code != 0 {
		return nil, codeError(h.code)
	}
	l.zxid = max(l.zxid, h.zxid)
	return reply[replySize:], nil
}

func (l *link) exchange(frame []byte) ([]byte, error) {
	if _, err := l.Conn.Write(frame); err != nil {
		return nil, err
	}
	return readFrame(l.in, replySize, maxGreeting)
}
