// Leader runs a worker on one replica at a time, through a rolling deployment. The
// replica that is shut down stays leader until it has finished the job in hand.
//
//	go run ./examples/leader [servers]
package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/docent-go/docent/examples/internal/example"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/election"
)

func main() { example.Main(run) }

// replica does jobs whenever it leads, until ctx ends. In a service, SIGTERM ends ctx.
func replica(ctx context.Context, client *framework.Client, id string, jobs <-chan int) error {
	err := election.New(client, "/docent-examples/leader", id).Run(ctx, func(ctx context.Context) error {
		term, _ := lease.FromContext(ctx)
		fmt.Println(id, "leads")
		defer fmt.Println(id, "steps down")

		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case job := <-jobs:
				// ctx ends on a shutdown or a loss, the lease's context only on a loss.
				// So a shutdown lets the job finish, and a loss stops it at once.
				if err := process(term.Context(), id, job); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func process(ctx context.Context, id string, job int) error {
	select {
	case <-time.After(200 * time.Millisecond):
		fmt.Println(id, "finished job", job)
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// run plays the deployment: v2 starts beside v1, which is then stopped in the middle of a job.
func run(ctx context.Context, client *framework.Client) error {
	replicas, ctx := errgroup.WithContext(ctx)
	jobs := make(chan int)
	start := func(id string) (stop func()) {
		ctx, stop := context.WithCancel(ctx)
		replicas.Go(func() error { return replica(ctx, client, id, jobs) })
		return stop
	}
	submit := func(job int) {
		select {
		case jobs <- job:
		case <-ctx.Done():
		}
	}

	stopV1 := start("v1")
	submit(1)
	stopV2 := start("v2")
	submit(2)
	fmt.Println("shutting down v1")
	stopV1()
	submit(3)
	submit(4)
	fmt.Println("shutting down v2")
	stopV2()
	return replicas.Wait()
}
