package worker

import (
	"context"
	"errors"
	"io"
	"log"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/election"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/recipes/rwlock"
	"github.com/docent-go/docent/recipes/semaphore"
)

// A session is one client of a contender.
type session interface {
	io.Closer
	// lock returns a lock for one worker. Its calls give up when ctx ends or the session closes.
	lock(ctx context.Context, kind Kind, path string, limit int) (lock, error)
}

type lock interface {
	Lock() error
	Unlock() error
}

// nodes is what a session on ZooKeeper can do besides.
type nodes interface {
	get(ctx context.Context, path string) error
	set(ctx context.Context, path string, data []byte) error
	children(ctx context.Context, path string) (int, error) // none for a missing node
}

func dial(ctx context.Context, job Job, servers string) (session, error) {
	ctx, cancel := context.WithTimeout(ctx, sessionTimeout)
	defer cancel()
	switch {
	case job.Store == OnEtcd:
		return dialEtcd(job.Contender, servers)
	case job.Store == OnRedis || job.Store == OnRedlock:
		return dialRedis(ctx, job.Contender, servers)
	case job.Contender == Docent:
		c, err := framework.Connect(ctx, servers, framework.WithSessionTimeout(sessionTimeout))
		return docent{c}, err
	default:
		conn, err := DialZK(ctx, servers)
		return bare{conn, job.Contender == Floor}, err
	}
}

type docent struct{ *framework.Client }

func (d docent) lock(ctx context.Context, kind Kind, path string, limit int) (lock, error) {
	l := &leased{ctx: ctx}
	switch kind {
	case Read:
		l.acquire = rwlock.New(d.Client, path).RLock
	case Write:
		l.acquire = rwlock.New(d.Client, path).Lock
	case Semaphore:
		l.acquire = semaphore.New(d.Client, path, limit).Lock
	case Leader:
		l.acquire = election.New(d.Client, path, "candidate").Campaign
	default:
		l.acquire = mutex.New(d.Client, path).Lock
	}
	return l, nil
}

func (d docent) get(ctx context.Context, path string) error {
	_, _, err := d.Get(ctx, path)
	return err
}

func (d docent) set(ctx context.Context, path string, data []byte) error {
	_, err := d.Set(ctx, path, data)
	return err
}

func (d docent) children(ctx context.Context, path string) (int, error) {
	return numChildren(d.Exists(ctx, path))
}

func numChildren(exists bool, stat *zk.Stat, err error) (int, error) {
	if err != nil || !exists {
		return 0, err
	}
	return int(stat.NumChildren), nil
}

// leased is any of Docent's locks.
type leased struct {
	ctx     context.Context
	acquire func(context.Context) (*lease.Lease, error)
	held    *lease.Lease
}

func (l *leased) Lock() (err error) {
	l.held, err = l.acquire(l.ctx)
	return err
}

func (l *leased) Unlock() error { return l.held.Release(l.ctx) }

// DialZK returns a quiet go-zookeeper connection that has a session.
func DialZK(ctx context.Context, servers string) (*zk.Conn, error) {
	conn, events, err := zk.Connect(strings.Split(servers, ","), sessionTimeout, zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		return nil, err
	}
	for conn.State() != zk.StateHasSession {
		select {
		case <-events:
		case <-ctx.Done():
			conn.Close()
			return nil, context.Cause(ctx)
		}
	}
	return conn, nil
}

var anyone = zk.WorldACL(zk.PermAll)

// bare is go-zookeeper by itself.
type bare struct {
	*zk.Conn
	floor bool
}

func (b bare) Close() error {
	b.Conn.Close()
	return nil
}

func (b bare) lock(_ context.Context, _ Kind, path string, _ int) (lock, error) {
	if !b.floor {
		return zk.NewLock(b.Conn, path, anyone), nil
	}
	for _, dir := range []string{path[:strings.LastIndex(path, "/")], path} {
		if _, err := b.Create(dir, nil, 0, anyone); err != nil && !errors.Is(err, zk.ErrNodeExists) {
			return nil, err
		}
	}
	return &floor{conn: b.Conn, prefix: path + "/lock-"}, nil
}

func (b bare) get(_ context.Context, path string) error {
	_, _, err := b.Get(path)
	return err
}

func (b bare) set(_ context.Context, path string, data []byte) error {
	_, err := b.Set(path, data, -1)
	return err
}

func (b bare) children(_ context.Context, path string) (int, error) {
	return numChildren(b.Exists(path))
}

// floor does the one write that no lock can do without.
type floor struct {
	conn         *zk.Conn
	prefix, node string
}

func (f *floor) Lock() (err error) {
	f.node, err = f.conn.Create(f.prefix, nil, zk.FlagEphemeralSequential, anyone)
	return err
}

func (f *floor) Unlock() error { return f.conn.Delete(f.node, -1) }
