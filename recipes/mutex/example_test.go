package mutex_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/zktest"
)

func Example() {
	ctx := context.Background()
	server, err := zktest.Run(ctx) // a throwaway ZooKeeper
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	client, err := framework.Connect(ctx, server.Addr())
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	billing := mutex.New(client, "/locks/billing")
	err = lease.Do(ctx, billing, func(ctx context.Context) error {
		// ctx ends before anyone else can be granted the lock.
		_, err := billing.TryLock(context.Background())
		fmt.Println("others find it busy:", errors.Is(err, lease.ErrBusy))
		return nil
	})
	fmt.Println("lost meanwhile:", errors.Is(err, lease.ErrLost))
	// Output:
	// others find it busy: true
	// lost meanwhile: false
}

var client *framework.Client

func ExampleMutex_Lock() {
	ctx := context.Background()
	held, err := mutex.New(client, "/locks/billing").Lock(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer held.Release(ctx)

	fmt.Println("fencing token:", held.Token())
	select {
	case <-held.Revoked():
		fmt.Println("asked to let go")
	case <-held.Context().Done():
		fmt.Println("lost:", context.Cause(held.Context()))
	}
}
