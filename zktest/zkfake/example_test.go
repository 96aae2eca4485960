package zkfake_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/zktest/zkfake"
)

// A test would call [zkfake.Start] in place of Run, and have nothing to close.
func Example() {
	ctx := context.Background()
	ensemble, err := zkfake.Run(zkfake.WithServers(3))
	if err != nil {
		log.Fatal(err)
	}
	defer ensemble.Close()

	client, err := framework.Connect(ctx, ensemble.Addr(), framework.WithDialer(ensemble.Dial))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	held, err := mutex.New(client, "/locks/report").Lock(ctx)
	if err != nil {
		log.Fatal(err)
	}
	if err := ensemble.Expire(ctx, client.SessionID()); err != nil {
		log.Fatal(err)
	}
	<-held.Context().Done()
	fmt.Println("lost:", errors.Is(context.Cause(held.Context()), lease.ErrLost))
	// Output: lost: true
}
