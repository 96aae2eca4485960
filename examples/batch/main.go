// Batch runs many jobs against a database that can bear only three connections. The
// limit holds across every copy of the program that uses the same ZooKeeper.
//
//	go run ./examples/batch [servers]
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
	"github.com/docent-go/docent/recipes/semaphore"
)

const maxConnections = 3

// A job that needs several connections takes its permits together, so two such jobs
// cannot deadlock with some each. Nor can smaller jobs overtake it.
var jobs = []struct {
	table       string
	connections int
}{
	{"users", 1}, {"orders", 2}, {"invoices", 1}, {"events", 3}, {"products", 1}, {"reviews", 1},
}

func main() { example.Main(run) }

func run(ctx context.Context, client *framework.Client) error {
	limit := semaphore.New(client, "/docent-examples/batch", maxConnections)
	var db database

	batch, ctx := errgroup.WithContext(ctx)
	for _, job := range jobs {
		batch.Go(func() error {
			return lease.Do(ctx, limit.Locker(job.connections), func(ctx context.Context) error {
				return db.export(ctx, job.table, job.connections)
			})
		})
	}
	if err := batch.Wait(); err != nil {
		return err
	}
	fmt.Println("exported", len(jobs), "tables")
	return nil
}

// A database fails when it is given more than it can bear.
type database struct{ open atomic.Int64 }

func (db *database) export(ctx context.Context, table string, connections int) error {
	open := db.open.Add(int64(connections))
	defer db.open.Add(-int64(connections))
	if open > maxConnections {
		return fmt.Errorf("export %s: too many connections", table)
	}
	fmt.Printf("exporting %-8s  %d of %d connections in use\n", table, open, maxConnections)
	select {
	case <-time.After(200 * time.Millisecond):
		return nil
	case <-ctx.Done(): // The permits were lost, or the batch was stopped.
		return context.Cause(ctx)
	}
}
