package worker

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/go-redsync/redsync/v4"
	redsyncredis "github.com/go-redsync/redsync/v4/redis"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/docent-go/docent/backends/etcdlock"
	"github.com/docent-go/docent/backends/redislock"
)

// A store is a session on Redis or etcd, which has mutexes only.
type store struct {
	mutex  func(ctx context.Context, name string) (lock, error)
	opened []io.Closer
}

func (s *store) lock(ctx context.Context, _ Kind, name string, _ int) (lock, error) {
	return s.mutex(ctx, name)
}

func (s *store) Close() (err error) {
	for _, c := range slices.Backward(s.opened) {
		err = errors.Join(err, c.Close())
	}
	return err
}

func dialRedis(ctx context.Context, contender Contender, servers string) (session, error) {
	s := new(store)
	var clients []redis.UniversalClient
	var pools []redsyncredis.Pool
	for addr := range strings.SplitSeq(servers, ",") {
		client := redis.NewClient(&redis.Options{Addr: addr})
		s.opened, clients, pools = append(s.opened, client), append(clients, client), append(pools, goredis.NewPool(client))
		if err := client.Ping(ctx).Err(); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	if contender == Docent {
		// The servers have only just started, and have never held a lock.
		locks := redislock.NewRedlock(clients, redislock.WithRestartWait(0))
		s.opened = append(s.opened, locks)
		s.mutex = func(ctx context.Context, name string) (lock, error) {
			return &leased{ctx: ctx, acquire: locks.Mutex(name).Lock}, nil
		}
		return s, nil
	}
	locks := redsync.New(pools...)
	s.mutex = func(ctx context.Context, name string) (lock, error) {
		// By default it gives up after 32 tries, where the others wait.
		return redsyncMutex{ctx, locks.NewMutex(name, redsync.WithTries(math.MaxInt))}, nil
	}
	return s, nil
}

type redsyncMutex struct {
	ctx   context.Context
	mutex *redsync.Mutex
}

func (m redsyncMutex) Lock() error { return m.mutex.LockContext(m.ctx) }

func (m redsyncMutex) Unlock() error {
	if released, err := m.mutex.UnlockContext(m.ctx); !released {
		return errors.Join(errors.New("redsync did not release"), err)
	}
	return nil
}

func dialEtcd(contender Contender, server string) (session, error) {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{server}, DialTimeout: sessionTimeout})
	if err != nil {
		return nil, err
	}
	s := &store{opened: []io.Closer{client}}
	if contender == Docent {
		locks := etcdlock.New(client)
		s.opened = append(s.opened, locks)
		s.mutex = func(ctx context.Context, name string) (lock, error) {
			return &leased{ctx: ctx, acquire: locks.Mutex(name).Lock}, nil
		}
		return s, nil
	}
	s.mutex = func(ctx context.Context, name string) (lock, error) {
		// Mutexes on one etcd session do not exclude each other, so each worker has its own.
		own, err := concurrency.NewSession(client, concurrency.WithTTL(int(sessionTimeout.Seconds())))
		if err != nil {
			return nil, err
		}
		s.opened = append(s.opened, own)
		return etcdMutex{ctx, concurrency.NewMutex(own, name)}, nil
	}
	return s, nil
}

type etcdMutex struct {
	ctx   context.Context
	mutex *concurrency.Mutex
}

func (m etcdMutex) Lock() error   { return m.mutex.Lock(m.ctx) }
func (m etcdMutex) Unlock() error { return m.mutex.Unlock(m.ctx) }
