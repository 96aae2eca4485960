package session

import (
	"fmt"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
)

// read delivers replies and events until the link fails, and returns why.
func (l *link) read() error {
	for {
		frame, err := l.readFrame(proto.HeaderSize, largestReply)
		if err == nil {
			err = l.session.receive(proto.ParseHeader(frame), frame[proto.HeaderSize:])
		}
		if err != nil {
			return l.fail(err)
		}
	}
}

// receive handles one frame. An error means that the link must be dropped.
func (s *Session) receive(h proto.Header, body []byte) error {
	if err := s.checkCode(h.Code); err != nil {
		return err
	}
	if h.Xid == proto.EventXid {
		event, aboutNode, err := proto.ParseEvent(body)
		if err == nil && aboutNode {
			s.notify(event)
		}
		return err
	}
	c, err := s.callFor(h)
	for c != nil && err == nil {
		c, err = s.deliver(c, h, body)
		if c != nil {
			h = *c.early
			body = nil
		}
	}
	return err
}

// checkCode returns an error for a code that ends the connection or the session.
func (s *Session) checkCode(code proto.Code) error {
	switch {
	case code == proto.SessionExpired:
		s.expired(errExpired)
		return ErrSessionLost
	case code.SpoilsConnection():
		return code.Err()
	}
	return nil
}

// callFor returns the oldest call in flight, if h is its reply.
//
// A server with enableEagerACLCheck sends a refusal ahead of earlier replies. Such a reply has
// no body and shows nothing of the tree, so it is kept until its turn, and callFor returns nil.
func (s *Session) callFor(h proto.Header) (*Call, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	inFlight := s.flow.inFlight
	i := slices.IndexFunc(inFlight, func(c *Call) bool { return c.xid == h.Xid && c.early == nil })
	switch {
	case i == 0:
		return inFlight[0], nil
	case i < 0 || h.Code == proto.OK && h.Xid != proto.PingXid:
		return nil, fmt.Errorf("reply %d is out of order", h.Xid)
	}
	inFlight[i].early = new(h)
	return nil, nil
}

// deliver finishes the oldest call in flight. It returns the next if that has its reply already.
func (s *Session) deliver(c *Call, h proto.Header, body []byte) (next *Call, err error) {
	outcome, err := c.decode(h, body)
	if err == nil && outcome != h.Code { // A Multi has its code in its body.
		err = s.checkCode(outcome)
	}
	if err != nil {
		return nil, err
	}

	s.mu.Lock()
	if c.throttling.overtakes && outcome != proto.Throttled {
		s.mu.Unlock()
		return nil, errOvertaken
	}
	now := time.Now()
	s.flow.answered(proto.HeaderSize+len(body), now, s.life.Timeout())
	s.seen = max(s.seen, h.Zxid)
	s.pool.suspects.answered(c, outcome, now)
	renewed := s.answered(c, h.Code, outcome, now)
	repeated := s.repeatIfThrottled(c, outcome, now)
	wanted := !c.finished && !repeated
	c.finished = c.finished || wanted
	s.watchAnswered(c, outcome, wanted, now)
	displaced := s.watches.displacesChildWatch(c, outcome)
	roomFreed := !repeated && s.budget.answered(c) && s.budget.announceRoom()
	if len(s.flow.inFlight) > 0 {
		s.awaitReply(now)
		if s.flow.inFlight[0].early != nil {
			next = s.flow.inFlight[0]
		}
	}
	tenant := s.tenant
	s.mu.Unlock()

	if displaced {
		s.notify(proto.Event{Type: zk.EventNodeChildrenChanged, Path: c.Path})
	}
	if wanted {
		c.Done(&c.reply)
	}
	if renewed {
		tenant.Renewed()
	}
	if roomFreed {
		tenant.RoomFreed()
	}
	return next, nil
}

// decode fills in the call's reply, and returns the code of the call as a whole.
func (c *Call) decode(h proto.Header, body []byte) (outcome proto.Code, err error) {
	if c.refusal != nil {
		c.reply = Reply{Err: c.refusal}
		return proto.Unimplemented, nil
	}
	c.reply = Reply{Zxid: h.Zxid}
	outcome = h.Code
	if outcome == proto.OK {
		request := c.protoRequest()
		outcome, err = request.Decode(body, &c.reply.Result)
	}
	c.reply.Err = outcome.Err()
	// An old server cannot even parse a Multi with a step that it does not know.
	if outcome == proto.MarshallingError && c.needs() != proto.Basic {
		outcome = proto.Unimplemented
	}
	if outcome == proto.Unimplemented {
		c.reply.Err = unsupported(c.needs(), notImplemented)
	}
	return outcome, err
}
