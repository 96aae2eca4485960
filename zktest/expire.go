package zktest

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"

	"github.com/docent-go/docent/zktest/internal/jute"
)

// ErrNoSession is the error of expiring a session that has already ended, or
// never began.
var ErrNoSession = errors.New("no such session")

// Expire ends a session at once. When it returns, the session's ephemeral nodes
// are gone, and its client learns of an expiry on reconnecting. In an ensemble,
// any member that serves clients can expire any session.
func (s *Server) Expire(sessionID int64) error {
	ctx, cancel := context.WithTimeout(context.Background(), 3*commandTimeout)
	defer cancel()
	// Attaching disconnects the session's client, which may come back and
	// displace us before the close takes effect, or before we hear that it has.
	// So insist, and after such an attempt take a missing session for success.
	var inDoubt bool
	var last error
	err := poll(ctx, func() (bool, error) {
		last = s.converse(ctx, commandTimeout, func(conn net.Conn) error {
			err := closeSession(conn, sessionID)
			inDoubt = inDoubt || !errors.Is(err, ErrNoSession)
			return err
		})
		return last == nil || errors.Is(last, ErrNoSession), nil
	})
	if err != nil || last != nil && !inDoubt {
		return fmt.Errorf("zktest: expire session %#x: %w", sessionID, last)
	}
	return nil
}

// closeSession attaches to a session and closes it.
func closeSession(conn net.Conn, id int64) error {
	if id == 0 { // would ask for a new session
		return ErrNoSession
	}
	const timeoutMillis, xid = 10000, 1
	handshake := jute.Encoder{}.Int32(0).Int64(0).Int32(timeoutMillis).Int64(id).Text(password(id))
	closing := jute.Encoder{}.Int32(xid).Int32(int32(OpClose))
	if _, err := conn.Write(jute.Encoder{}.Buffer(handshake).Buffer(closing)); err != nil {
		return err
	}

	frames := frameReader{r: bufio.NewReader(conn)}
	_, body, err := frames.next()
	if err != nil {
		return err
	}
	body.Int32() // protocol version
	if timeout := body.Int32(); timeout <= 0 {
		return ErrNoSession
	}
	for {
		if _, body, err = frames.next(); err != nil {
			return err
		}
		if reply, answered := parseReply(body); answered == xid {
			if reply.Code != 0 {
				return fmt.Errorf("the server answered with code %d", reply.Code)
			}
			return nil
		}
	}
}

// password returns a session's password. ZooKeeper stores none: it draws 16
// bytes from a java.util.Random seeded with the id and a constant.
func password(id int64) string {
	const secret, multiplier, increment, mask = 0xB3415C00, 0x5DEECE66D, 0xB, 1<<48 - 1
	seed := uint64(id) ^ secret ^ multiplier
	var b []byte
	for range 4 {
		seed = (seed*multiplier + increment) & mask
		b = binary.LittleEndian.AppendUint32(b, uint32(seed>>16))
	}
	return string(b)
}
