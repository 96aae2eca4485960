package faults

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/test/internal/history"
)

// control runs go-zookeeper's own zk.Lock through the same relays and faults, in a
// history of its own. Its holders hear of an expiry only from a server, so the judges
// must find two at once.
type control struct {
	*round
	history *history.History
}

func newControl(r *round) *control {
	c := &control{r, history.New()}
	c.history.Close() // A zk.Lock has no deadline, so stalls excuse nothing.
	return c
}

// run gives each site a lock to keep for as long as it can, and a rival with no relay.
func (c *control) run(ctx context.Context) {
	var direct []string
	for _, m := range c.ensemble.Members() {
		direct = append(direct, m.Addr())
	}
	var running sync.WaitGroup
	for i, s := range c.sites {
		l := c.history.Line(fmt.Sprint(c.root, "/control-", i), 1)
		contend := func(name string, servers []string, hold time.Duration) {
			for testkit.Rest(ctx, timeout/2) {
				takeZKLock(ctx, l, name, servers, hold)
			}
		}
		running.Go(func() { contend(s.name, s.addrs(), time.Hour) })
		running.Go(func() { contend("rival", direct, 0) })
	}
	running.Wait()
}

func (c *control) overlaps() (n int) {
	for _, v := range c.history.Judge().Violations {
		if v.Rule == history.Exclusion {
			n++
		}
	}
	return n
}

// A zkLease is a hold on a zk.Lock, which ends as soon as the library reports an expiry.
type zkLease struct{ ctx context.Context }

func (l zkLease) Context() context.Context { return l.ctx }
func (zkLease) ValidUntil() time.Time      { return time.Time{} }
func (zkLease) Token() int64               { return 0 }

// takeZKLock makes one attempt, in a session of its own.
func takeZKLock(ctx context.Context, l *history.Line, name string, servers []string, hold time.Duration) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	var connected, holding atomic.Bool
	conn, events, err := zk.Connect(servers, timeout, zk.WithLogger(log.New(io.Discard, "", 0)),
		zk.WithEventCallback(func(e zk.Event) {
			switch {
			case e.State == zk.StateHasSession:
				connected.Store(true)
			// A waiter starts afresh, since the library restores watches with a data race.
			case e.State == zk.StateExpired, e.State == zk.StateDisconnected && connected.Load() && !holding.Load():
				end(lease.ErrLost)
			}
		}),
		zk.WithDialer(func(network, address string, _ time.Duration) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		}))
	if err != nil {
		return
	}
	var locking sync.WaitGroup
	locking.Go(func() {
		defer end(lease.ErrReleased)
		a := l.Call(name, "zk.Lock", 1)
		if err := zk.NewLock(conn, l.Path, zk.WorldACL(zk.PermAll)).Lock(); err != nil {
			l.Fail(a, err)
			return
		}
		holding.Store(true)
		l.Grant(a, zkLease{ctx}, history.Session{ID: conn.SessionID()})
		testkit.Rest(ctx, hold)
	})
	<-ctx.Done()
	conn.Close()
	for range events { // It is closed when the library's goroutines have ended.
	}
	locking.Wait()
}
