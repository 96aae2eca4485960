package party

import (
	"context"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/election"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/recipes/rwlock"
	"github.com/docent-go/docent/recipes/semaphore"
)

type docentSession struct{ client *framework.Client }

func connectDocent(t testing.TB, servers string) Session {
	return docentSession{testkit.Connect(t, servers, framework.WithSessionTimeout(sessionTimeout))}
}

func (s docentSession) ID() int64 { return s.client.SessionID() }

func (s docentSession) Open(t testing.TB, spec Spec) Contender {
	c, d := s.client, &docentContender{client: s.client}
	switch spec.Recipe {
	case Mutex:
		d.acquire = mutex.New(c, spec.Path, only(spec.WithKazoo, mutex.WithKazoo())...).Lock
	case Write:
		d.acquire = rwlock.New(c, spec.Path, only(spec.WithKazoo, rwlock.WithKazoo())...).Lock
	case Read:
		d.acquire = rwlock.New(c, spec.Path, only(spec.WithKazoo, rwlock.WithKazoo())...).RLock
	case Election, SelectorElection:
		opts := append(only(spec.WithKazoo, election.WithKazoo()), only(spec.Recipe == SelectorElection, election.WithSelectorLayout())...)
		d.acquire = election.New(c, spec.Path, spec.ID, opts...).Campaign
	case Semaphore:
		d.acquire = semaphore.New(c, spec.Path, max(spec.Limit, 1)).Lock
	default:
		require.FailNow(t, "no such recipe", spec.Recipe)
	}
	return d
}

func only[Option any](wanted bool, option Option) []Option {
	if wanted {
		return []Option{option}
	}
	return nil
}

type docentContender struct {
	client  *framework.Client
	acquire func(context.Context) (*lease.Lease, error)
	held    *lease.Lease
}

func (d *docentContender) Acquire(ctx context.Context) (err error) {
	d.held, err = d.acquire(ctx)
	return err
}

func (d *docentContender) Release(ctx context.Context) error { return d.held.Release(ctx) }

func (d *docentContender) Increment(ctx context.Context, path string) error {
	data, _, err := d.client.Get(ctx, path)
	if err == nil {
		data, err = successor(data)
	}
	if err == nil {
		_, err = d.client.Set(ctx, path, data)
	}
	return err
}

func successor(number []byte) ([]byte, error) {
	n, err := strconv.Atoi(string(number))
	return []byte(strconv.Itoa(n + 1)), err
}
