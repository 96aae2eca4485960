package interop_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/election"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/recipes/rwlock"
	"github.com/docent-go/docent/recipes/semaphore"
	"github.com/docent-go/docent/test/interop/internal/party"
	"github.com/docent-go/docent/zktest"
)

func TestLockFeaturesCrossLibraries(t *testing.T) {
	t.Parallel()
	hosts := party.Start(t)
	for name, test := range map[string]func(*testing.T, *party.Hosts){
		"a downgrade admits their reader":         downgradeAdmitsTheirReader,
		"a downgrade keeps their writer out":      downgradeKeepsTheirWriterOut,
		"Curator's downgrade admits only readers": curatorsDowngradeAdmitsOnlyReaders,
		"Curator revokes us":                      curatorRevokesUs,
		"we revoke Curator":                       weRevokeCurator,
		"candidates' ids are read both ways":      candidateIDsAreReadBothWays,
		"holders' data is read":                   holderDataIsRead,
		"Curator counts each of our permits":      curatorCountsEachPermit,
		"a refusal names the kind and the remedy": refusalNamesKindAndRemedy,
		"nodes are named as documented":           nodesAreNamedAsDocumented,
		"kazoo's directory outlives the reaper":   kazoosDirectoryOutlivesTheReaper,
	} {
		t.Run(name, func(t *testing.T) { test(t, hosts) })
	}
}

// forRecipes runs a subtest for each recipe, with a probe of its library and a spec with a new path.
func forRecipes(t *testing.T, hosts *party.Hosts, recipes []party.Recipe, test func(*testing.T, *party.Probe, party.Spec)) {
	for _, recipe := range recipes {
		t.Run(string(recipe), func(t *testing.T) {
			test(t, hosts.Probe(t, recipe), party.Spec{Recipe: recipe, Path: testkit.Path()})
		})
	}
}

func mustAcquire(t *testing.T, acquire func(context.Context) (*lease.Lease, error)) *lease.Lease {
	t.Helper()
	return testkit.Go(t, acquire).Must(t)
}

// rwLockBeside returns Docent's read-write lock on the path of spec, set up to share it.
func rwLockBeside(t *testing.T, spec party.Spec) *rwlock.RWLock {
	if spec.Recipe.Kazoo() {
		return rwlock.New(testkit.Client(t), spec.Path, rwlock.WithKazoo())
	}
	return rwlock.New(testkit.Client(t), spec.Path)
}

func downgradeAdmitsTheirReader(t *testing.T, hosts *party.Hosts) {
	forRecipes(t, hosts, []party.Recipe{party.CuratorRead, party.KazooRead}, func(t *testing.T, other *party.Probe, spec party.Spec) {
		lock := rwLockBeside(t, spec)
		write := mustAcquire(t, lock.Lock)
		reader := other.Arrive(t, spec)
		require.False(t, reader.Done())

		read, err := lock.Downgrade(t.Context(), write)
		require.NoError(t, err)
		reader.Must(t)
		assert.NoError(t, read.Release(t.Context()))
	})
}

func downgradeKeepsTheirWriterOut(t *testing.T, hosts *party.Hosts) {
	forRecipes(t, hosts, []party.Recipe{party.CuratorWrite, party.KazooWrite, party.ZKLock}, func(t *testing.T, other *party.Probe, spec party.Spec) {
		lock := rwLockBeside(t, spec)
		held := mustAcquire(t, lock.Lock)
		writer := other.Arrive(t, spec)
		writer.Reconsider(t, func() {
			var err error
			held, err = lock.Downgrade(t.Context(), held)
			require.NoError(t, err)
		})
		require.False(t, writer.Done(), "the writer entered beside the reader")

		require.NoError(t, held.Release(t.Context()))
		writer.Must(t)
	})
}

func curatorsDowngradeAdmitsOnlyReaders(t *testing.T, hosts *party.Hosts) {
	spec := party.Spec{Recipe: party.CuratorWrite, Path: testkit.Path()}
	java := hosts.Probe(t, spec.Recipe).Open(t, spec).(party.Remote)
	java.Do(t, "acquire")
	reader := hosts.Probe(t, party.Read).Arrive(t, party.Spec{Recipe: party.Read, Path: spec.Path})
	require.False(t, reader.Done())

	java.Do(t, "downgrade")
	reader.Must(t)
	require.NoError(t, reader.Release(t.Context()))
	lock := rwLockBeside(t, spec)
	_, err := lock.TryLock(t.Context())
	require.ErrorIs(t, err, lease.ErrBusy)

	java.Do(t, "release")
	mustAcquire(t, lock.TryLock)
}

var revocableRecipes = []party.Recipe{party.CuratorMutex, party.CuratorWrite}

type revocableLock interface {
	lease.Locker
	Revoke(context.Context) error
}

func revocableBeside(t *testing.T, spec party.Spec) revocableLock {
	if spec.Recipe == party.CuratorMutex {
		return mutex.New(testkit.Client(t), spec.Path)
	}
	return rwLockBeside(t, spec)
}

func curatorRevokesUs(t *testing.T, hosts *party.Hosts) {
	forRecipes(t, hosts, revocableRecipes, func(t *testing.T, java *party.Probe, spec party.Spec) {
		held := mustAcquire(t, revocableBeside(t, spec).Lock)
		revoked := held.Revoked()
		waiter := java.Arrive(t, spec)
		select {
		case <-revoked:
			require.FailNow(t, "revoked unasked")
		default:
		}

		waiter.Reconsider(t, func() { java.Open(t, spec).(party.Remote).Do(t, "revoke") })
		testkit.Receive(t, revoked)
		require.False(t, waiter.Done(), "a revocation is only a request")
		require.NoError(t, held.Release(t.Context()))
		waiter.Must(t)
	})
}

func weRevokeCurator(t *testing.T, hosts *party.Hosts) {
	forRecipes(t, hosts, revocableRecipes, func(t *testing.T, java *party.Probe, spec party.Spec) {
		holder := java.Open(t, spec).(party.Remote)
		holder.Do(t, "make-revocable")
		holder.Do(t, "acquire")
		lock := revocableBeside(t, spec)
		waiter := testkit.Go(t, lock.Lock)
		testkit.Children(t, testkit.Client(t), spec.Path, 2)

		require.NoError(t, lock.Revoke(t.Context()))
		holder.Do(t, "await-revocation")
		require.False(t, waiter.Done(), "a revocation is only a request")
		holder.Do(t, "release")
		waiter.Must(t)
	})
}

func candidateIDsAreReadBothWays(t *testing.T, hosts *party.Hosts) {
	options := map[party.Recipe][]election.Option{
		party.CuratorSelector: {election.WithSelectorLayout()},
		party.KazooElection:   {election.WithKazoo()},
	}
	forRecipes(t, hosts, []party.Recipe{party.CuratorLatch, party.CuratorSelector, party.KazooElection}, func(t *testing.T, other *party.Probe, spec party.Spec) {
		client, onlooker := testkit.Client(t), other.Open(t, spec).(party.Remote)
		stand := func(id string) *election.Election {
			return election.New(client, spec.Path, id, options[spec.Recipe]...)
		}
		ours := stand("")
		agree := func(want ...string) {
			t.Helper()
			testkit.Until(t, "all candidates stand", func() bool { return len(participantData(t, ours.Participants)) == len(want) })
			assert.Equal(t, want, participantData(t, ours.Participants))
			assert.Equal(t, want, onlooker.Do(t, "ids"))
			leader, err := ours.Leader(t.Context())
			require.NoError(t, err)
			assert.Equal(t, want[0], leader)
			assert.Equal(t, want[:1], onlooker.Do(t, "leader"))
		}

		// The last id is empty: Java would throw on null data.
		spec.ID = "Zürich 東 🦍"
		term := mustAcquire(t, stand("Göteborg 西 🐹").Campaign)
		second := other.Arrive(t, spec)
		third := testkit.Go(t, ours.Campaign)
		agree("Göteborg 西 🐹", spec.ID, "")

		require.NoError(t, term.Release(t.Context()))
		second.Must(t)
		agree(spec.ID, "")

		require.NoError(t, second.Release(t.Context()))
		third.Must(t)
		agree("")
	})
}

func participantData(t *testing.T, list func(context.Context) ([]lease.Participant, error)) (data []string) {
	t.Helper()
	for _, p := range testkit.Go(t, list).Must(t) {
		data = append(data, string(p.Data))
	}
	return data
}

func holderDataIsRead(t *testing.T, hosts *party.Hosts) {
	recipes := []party.Recipe{party.CuratorWrite, party.CuratorRead, party.CuratorSemaphore, party.KazooLock, party.KazooRead, party.ZKLock}
	forRecipes(t, hosts, recipes, func(t *testing.T, other *party.Probe, spec party.Spec) {
		spec.ID = "their data"
		other.Arrive(t, spec).Must(t)
		list := rwLockBeside(t, spec).Participants
		if spec.Recipe == party.CuratorSemaphore {
			list = semaphore.New(testkit.Client(t), spec.Path, 1).Participants
		}
		participants := testkit.Go(t, list).Must(t)
		require.Len(t, participants, 1)
		assert.Equal(t, spec.ID, string(participants[0].Data))
		assert.True(t, participants[0].Holding)
		assert.Equal(t, spec.Recipe.Shared(), participants[0].Shared)
	})
}

func curatorCountsEachPermit(t *testing.T, hosts *party.Hosts) {
	spec := party.Spec{Recipe: party.CuratorSemaphore, Path: testkit.Path(), Limit: 3}
	java, ours := hosts.Probe(t, spec.Recipe), semaphore.New(testkit.Client(t), spec.Path, spec.Limit)
	two := mustAcquire(t, ours.Locker(2).Lock)
	java.Arrive(t, spec).Must(t)
	fourth := java.Arrive(t, spec)
	_, err := ours.TryLock(t.Context())
	require.ErrorIs(t, err, lease.ErrBusy)
	require.False(t, fourth.Done())

	require.NoError(t, two.Release(t.Context()))
	fourth.Must(t)
	_, err = ours.TryAcquire(t.Context(), 2)
	require.ErrorIs(t, err, lease.ErrBusy)
	mustAcquire(t, ours.TryLock)
}

func refusalNamesKindAndRemedy(t *testing.T, hosts *party.Hosts) {
	for _, c := range []struct {
		theirs, ours party.Recipe
		want         string
	}{
		{party.KazooLock, party.Mutex, "kazoo Lock.*WithKazoo"},
		{party.KazooRead, party.Write, "kazoo ReadLock.*WithKazoo"},
		{party.CuratorSelector, party.Election, "LeaderSelector.*WithSelectorLayout"},
		{party.ZKLock, party.Election, "zk.Lock.*WithSelectorLayout"},
		{party.CuratorLatch, party.SelectorElection, "LeaderLatch.*same recipe"},
		{party.CuratorWrite, party.Mutex, "write lock.*same recipe"},
		{party.CuratorMutex, party.Read, "mutex.*same recipe"},
	} {
		path := testkit.Path()
		hosts.Probe(t, c.theirs).Arrive(t, party.Spec{Recipe: c.theirs, Path: path}).Must(t)
		_, err := hosts.Probe(t, c.ours).Arrive(t, party.Spec{Recipe: c.ours, Path: path}).Result()
		require.ErrorIs(t, err, lease.ErrIncompatible)
		assert.Regexp(t, c.want, err.Error())
		testkit.Children(t, testkit.Client(t), path, 1)
	}
}

func nodesAreNamedAsDocumented(t *testing.T, hosts *party.Hosts) {
	const prefix = `^_c_[0-9a-f]{8}-[0-9a-f]{4}-8[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}-`
	docent, client := hosts.Probe(t, party.Mutex), testkit.Client(t)
	for _, c := range []struct {
		recipe        party.Recipe
		dir           string
		sortedMarkers []string
	}{
		{party.Mutex, "", []string{"__lock__0000000001", "lock-0000000000"}},
		{party.SelectorElection, "", []string{"__lock__0000000001", "lock-0000000000"}},
		{party.Election, "", []string{"__lock__0000000001", "latch-0000000000"}},
		{party.Write, "", []string{"__WRIT__0000000000", "__lock__0000000001"}},
		{party.Read, "", []string{"__READ__0000000000", "__rlock__0000000001"}},
		{party.Semaphore, "/leases", []string{"max8-lease-0000000000"}},
	} {
		path := testkit.Path()
		docent.Arrive(t, party.Spec{Recipe: c.recipe, Path: path, Limit: 8, WithKazoo: true}).Must(t)
		for i, name := range testkit.Children(t, client, path+c.dir, len(c.sortedMarkers)) {
			assert.Regexp(t, prefix+c.sortedMarkers[i]+"$", name)
		}
	}
}

// A kazoo Lock makes sure of its directory only once, and fails for good if that goes.
func kazoosDirectoryOutlivesTheReaper(t *testing.T, hosts *party.Hosts) {
	server := zktest.Start(t, zktest.WithReaperInterval(20*time.Millisecond))
	client := testkit.Connect(t, server.Addr())
	python := hosts.Connect(t, party.KazooLock, server.Addr()).Open(t, party.Spec{Recipe: party.KazooLock, Path: "/shared/lock"}).(party.Remote)

	// Docent makes the directory, and kazoo finds it there.
	held := mustAcquire(t, mutex.New(client, "/shared/lock", mutex.WithKazoo()).Lock)
	python.Do(t, "ids")
	require.NoError(t, held.Release(t.Context()))

	require.NoError(t, mustAcquire(t, mutex.New(client, "/container/lock").Lock).Release(t.Context()))
	testkit.Until(t, "the reaper has passed", func() bool {
		exists, _, err := client.Exists(t.Context(), "/container")
		require.NoError(t, err)
		return !exists
	})
	python.Do(t, "acquire")
}
