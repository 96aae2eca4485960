package interop_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/test/interop/internal/party"
)

func TestContendersOfAllLibrariesLoseNoIncrement(t *testing.T) {
	t.Parallel()
	hosts := party.Start(t)
	for name, recipes := range map[string][]party.Recipe{
		"mutex":            {party.Mutex, party.SelectorElection, party.CuratorMutex, party.CuratorSelector, party.ZKLock},
		"read-write":       {party.Write, party.Read, party.CuratorWrite, party.CuratorRead},
		"latch":            {party.Election, party.CuratorLatch},
		"semaphore":        {party.Semaphore, party.CuratorSemaphore, party.CuratorSemaphoreMutex},
		"kazoo lock":       {party.Mutex, party.KazooLock},
		"kazoo election":   {party.Election, party.KazooElection},
		"kazoo read-write": {party.Write, party.Read, party.KazooWrite, party.KazooRead},
	} {
		t.Run(name, func(t *testing.T) { contendOverCounter(t, hosts, recipes) })
	}
}

// contendOverCounter gives each recipe two sessions, and each session two contenders, so
// that Docent's hand-overs within a client are mixed with those between libraries.
func contendOverCounter(t *testing.T, hosts *party.Hosts, recipes []party.Recipe) {
	const rounds = 15
	client, path, counter := testkit.Client(t), testkit.Path(), testkit.Path()
	_, err := client.Create(t.Context(), counter, []byte("0"))
	require.NoError(t, err)

	var (
		section sync.RWMutex // never contended if the lock works
		want    int
	)
	all, ctx := errgroup.WithContext(testkit.Context(t))
	var runs []func() error
	for _, recipe := range slices.Repeat(recipes, 2) {
		session := hosts.Connect(t, recipe, testkit.Server(t).Addr())
		for range 2 {
			c := session.Open(t, party.Spec{Recipe: recipe, Path: path, WithKazoo: slices.ContainsFunc(recipes, party.Recipe.Kazoo)})
			enter, leave, work := section.TryLock, section.Unlock, func() error { return c.Increment(ctx, counter) }
			if recipe.Shared() {
				enter, leave, work = section.TryRLock, section.RUnlock, func() error { return client.Sync(ctx, counter) }
			} else {
				want += rounds
			}
			runs = append(runs, func() error {
				return takeTurns(ctx, c, rounds, func() error {
					if !enter() {
						return fmt.Errorf("%s was granted beside another holder", recipe)
					}
					defer leave()
					return work()
				})
			})
		}
	}
	for _, run := range runs {
		all.Go(run)
	}
	require.NoError(t, all.Wait())

	data, _, err := client.Get(t.Context(), counter)
	require.NoError(t, err)
	assert.Equal(t, strconv.Itoa(want), string(data))
	if slices.Contains(recipes, party.Semaphore) {
		testkit.Children(t, client, path+"/locks", 0)
		path += "/leases"
	}
	testkit.Children(t, client, path, 0)
}

func takeTurns(ctx context.Context, c party.Contender, rounds int, turn func() error) error {
	for range rounds {
		if err := c.Acquire(ctx); err != nil {
			return err
		}
		if err := errors.Join(turn(), c.Release(ctx)); err != nil {
			return err
		}
	}
	return nil
}
