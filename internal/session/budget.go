package session

import (
	"errors"
	"fmt"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/semaphore"

	"github.com/docent-go/docent/internal/proto"
)

// A session ends in one transaction that lists the paths of all its ephemeral nodes. No
// server can read a transaction of more than twice jute.maxbuffer back from its log, or
// from its leader, so one such session stops the whole ensemble for good (ZOOKEEPER-4306).
//
// So a session keeps those paths within a budget of one jute.maxbuffer. Submit counts the
// ephemeral creates of every call. Locks set room aside beforehand instead, with Reserve,
// since their waiters must wait for it.

// leastBudget serves a client that limits its requests to far less than any real server does.
const leastBudget = 80 << 10

// A ledger has an upper bound on the bytes that a session's ephemeral paths take.
// Apart from limit and the last three fields, it is guarded by the session's mutex.
type ledger struct {
	limit    int
	reserved int // by Reserve
	counted  int // for calls under way, and for all of nodes and unnamed

	// nodes are the paths that calls have created, or may have, and have not deleted.
	nodes map[string]struct{}
	// unnamed has the bytes of sequential creates that went unanswered, by the path that was sent.
	unnamed map[string]int

	wanted bool // a Reserve has failed, and the tenant is to hear of new room
	recount

	freed    chan struct{} // signals new room to the patient call whose turn it is
	turn     chan struct{} // is full while a patient call has its turn
	receipts *semaphore.Weighted
}

func newLedger(maxRequest int) ledger {
	limit := max(maxRequest, leastBudget)
	return ledger{
		limit:    limit,
		freed:    make(chan struct{}, 1),
		turn:     make(chan struct{}, 1),
		receipts: semaphore.NewWeighted(int64(limit / receiptShare)),
	}
}

// EphemeralSize returns how much of the budget the nodes that ops create would take.
func EphemeralSize(ops ...proto.Op) (size int) {
	for i := range ops {
		size += ephemeralSize(&ops[i])
	}
	return size
}

func ephemeralSize(op *proto.Op) int {
	switch {
	case op.Kind != proto.Create:
		return 0
	case op.Flags == zk.FlagEphemeral:
		return pathSize(op.Path)
	case op.Flags == zk.FlagEphemeralSequential:
		return pathSize(op.Path) + proto.SequenceDigits
	}
	return 0
}

func pathSize(path string) int { return proto.LengthSize + len(path) }

// Steps returns the call's operations, whether or not it is a Multi.
func (c *Call) Steps() []proto.Op {
	if c.Kind == proto.Multi {
		return c.Ops
	}
	return []proto.Op{c.Op}
}

// A Budget is how many bytes the paths of a session's ephemeral nodes may take.
type Budget int

// Budget returns the session's budget.
func (s *Session) Budget() Budget { return Budget(s.budget.limit) }

// NoRoom returns the error for nodes of size bytes that do not fit now.
func (b Budget) NoRoom(size int) error {
	return fmt.Errorf("%w: their paths may take %d bytes, and there is no room for %d more; "+
		"let some go, or spread them over several clients", ErrEphemeralLimit, b, size)
}

// NeverRoom returns the error for nodes of size bytes that can never fit under ceiling.
func (b Budget) NeverRoom(size, ceiling int) error {
	return fmt.Errorf("%w: %w: their paths may take %d bytes, of which this call may use %d, and it needs %d",
		ErrTooLarge, ErrEphemeralLimit, b, ceiling, size)
}

// Reserve sets size bytes aside for calls that are marked Reserved, unless that would take the
// session's total above ceiling. If it reports false, Tenant.RoomFreed follows whenever
// room comes free other than by Unreserve.
func (s *Session) Reserve(size, ceiling int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.fits(size, ceiling) {
		s.budget.wanted = true
		return false
	}
	s.budget.reserved += size
	return true
}

// Unreserve undoes a Reserve, once its nodes are gone.
func (s *Session) Unreserve(size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.budget.reserved -= size
	s.budget.signal()
}

// fits reports whether size more bytes stay within ceiling. If not, it has the nodes
// recounted before long, since other clients may delete them.
func (s *Session) fits(size, ceiling int) bool {
	b := &s.budget
	if b.reserved+b.counted+size <= ceiling {
		return true
	}
	if b.counted > 0 && b.recountDue.IsZero() {
		b.recountDue = time.Now().Add(s.life.Timeout() / 4)
	}
	return false
}

// count adds the ephemeral creates of calls to the budget, or refuses them all.
func (s *Session) count(calls []*Call) error {
	size := 0
	for _, c := range calls {
		if !c.Reserved {
			size += EphemeralSize(c.Steps()...)
		}
	}
	if size == 0 {
		return nil
	}
	// share bounds the nodes of calls, and ceiling those and the locks' together.
	share, ceiling := s.budget.limit, s.budget.limit
	if calls[0].Patient {
		// Such calls go ahead of waiters for locks, which may be what their callers hold. But
		// they leave room for the locks that their callers take next.
		share = s.budget.limit / 4 * 3
		ceiling = min(s.Budget().HoldersCeiling(), s.budget.reserved+share)
	}
	switch {
	case size > share:
		return s.Budget().NeverRoom(size, share)
	case !s.fits(size, ceiling):
		return s.Budget().NoRoom(size)
	}
	for _, c := range calls {
		if !c.Reserved {
			c.counted = EphemeralSize(c.Steps()...)
		}
	}
	s.budget.counted += size
	return nil
}

// uncount takes a call off the budget. It may be called more than once.
func (b *ledger) uncount(c *Call) {
	b.counted -= c.counted
	c.counted = 0
}

// answered replaces a call's share by what its reply shows. It reports whether that may have freed room.
func (b *ledger) answered(c *Call) (freed bool) {
	if c.Reserved || !c.Kind.Write() || b.counted == 0 {
		return false
	}
	before := b.counted
	b.uncount(c)
	if c.reply.Err == nil || c.Kind == proto.Delete && errors.Is(c.reply.Err, zk.ErrNoNode) {
		outcomes := c.reply.Outcomes()
		for i, op := range c.Steps() {
			if op.Kind == proto.Delete {
				b.remove(op.Path)
			} else if ephemeralSize(&op) > 0 {
				b.add(outcomes[i].String)
			}
		}
	}
	return b.counted < before
}

// unanswered keeps the nodes that a call may have created on the budget, until a recount.
func (b *ledger) unanswered(c *Call) {
	if c.counted == 0 {
		return
	}
	b.uncount(c)
	for _, op := range c.Steps() {
		switch size := ephemeralSize(&op); {
		case size == 0:
		case op.Flags == zk.FlagEphemeral:
			b.add(op.Path)
		default:
			if b.unnamed == nil {
				b.unnamed = map[string]int{}
			}
			b.unnamed[op.Path] += size
			b.counted += size
		}
	}
}

func (b *ledger) add(path string) {
	if _, known := b.nodes[path]; known {
		return
	}
	if b.nodes == nil {
		b.nodes = map[string]struct{}{}
	}
	b.nodes[path] = struct{}{}
	b.counted += pathSize(path)
}

func (b *ledger) remove(path string) {
	if _, known := b.nodes[path]; known {
		delete(b.nodes, path)
		b.counted -= pathSize(path)
	}
}

// signal wakes the patient call whose turn it is, if there is one.
func (b *ledger) signal() { signal(b.freed) }

// announceRoom tells those who wait for room that there may be some. It reports whether the
// tenant is among them, which the caller must tell without the mutex.
func (b *ledger) announceRoom() (tenant bool) {
	b.signal()
	tenant = b.wanted
	b.wanted = false
	return tenant
}
