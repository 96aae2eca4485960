// Readwrite has a writer publish releases in two steps while readers fetch them. The
// readers share the lock with each other, and never see half a release.
//
//	go run ./examples/readwrite [servers]
package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/docent-go/docent/examples/internal/example"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/rwlock"
)

const (
	lastRelease = 3
	transfer    = 100 * time.Millisecond // how long one file takes
)

// A bucket stands in for shared storage, where each file is atomic and no pair of them is.
type bucket struct{ archive, checksum atomic.Int64 }

func main() { example.Main(run) }

func run(ctx context.Context, client *framework.Client) error {
	lock := rwlock.New(client, "/docent-examples/readwrite")
	var files bucket

	all, ctx := errgroup.WithContext(ctx)
	all.Go(func() error { return writer(ctx, lock, &files) })
	all.Go(func() error { return reader(ctx, lock.RLocker(), &files, "reader 1") })
	all.Go(func() error { return reader(ctx, lock.RLocker(), &files, "reader 2") })
	return all.Wait()
}

func writer(ctx context.Context, lock lease.Locker, files *bucket) error {
	for release := int64(1); release <= lastRelease; release++ {
		err := lease.Do(ctx, lock, func(context.Context) error {
			files.archive.Store(release)
			time.Sleep(transfer)
			files.checksum.Store(release)
			fmt.Println("writer published release", release)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func reader(ctx context.Context, lock lease.Locker, files *bucket, name string) error {
	for archive := int64(0); archive < lastRelease; {
		var checksum int64
		// Do fails if the lock was lost meanwhile, so what it read is trusted only afterwards.
		err := lease.Do(ctx, lock, func(context.Context) error {
			archive = files.archive.Load()
			time.Sleep(transfer)
			checksum = files.checksum.Load()
			return nil
		})
		if err != nil {
			return err
		}
		if archive != checksum {
			return fmt.Errorf("%s got archive %d with checksum %d", name, archive, checksum)
		}
		fmt.Println(name, "fetched release", archive)
	}
	return nil
}
