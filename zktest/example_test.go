package zktest_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/zktest"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// A holder that is cut off loses its lease. In a test, Start and NewRelay do the
// same as Run and RunRelay, and clean up by themselves.
func Example() {
	ctx := context.Background()
	server := must(zktest.Run(ctx))
	defer server.Close()
	relay := must(zktest.RunRelay(server.Addr()))
	defer relay.Close()

	client := must(framework.Connect(ctx, relay.Addr(), framework.WithSessionTimeout(2*time.Second)))
	defer client.Close()
	held := must(mutex.New(client, "/locks/example").Lock(ctx))

	relay.Silence(zktest.Both)
	<-held.Context().Done()
	fmt.Println(errors.Is(context.Cause(held.Context()), lease.ErrLost))
	// Output: true
}

// The server creates the lock's node, but the client never hears of it.
func ExampleRelay_DropReply() {
	ctx := context.Background()
	server := must(zktest.Run(ctx))
	defer server.Close()
	relay := must(zktest.RunRelay(server.Addr()))
	defer relay.Close()
	client := must(framework.Connect(ctx, relay.Addr()))
	defer client.Close()

	dropped := relay.DropReply(func(r zktest.Request) bool { return r.Write })
	held := must(mutex.New(client, "/locks/example").Lock(ctx))
	defer held.Release(ctx)
	<-dropped
}

// A leader is deposed, and goes on answering its clients for a while.
func ExampleEnsemble_Isolate() {
	ctx := context.Background()
	ensemble := must(zktest.RunEnsemble(ctx))
	defer ensemble.Close()

	deposed := must(ensemble.Leader(ctx))
	if err := ensemble.Isolate(deposed, zktest.OneSided); err != nil {
		log.Fatal(err)
	}
	fmt.Println("the new leader is", must(ensemble.Leader(ctx)).Addr())
	ensemble.Heal()
}
