package counter_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/counter"
)

func Example() {
	ctx := context.Background()
	client, err := framework.Connect(ctx, "localhost:2181")
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	switch n, err := counter.NewInt64(client, "/counters/visits").Add(ctx, 1); {
	case errors.Is(err, framework.ErrOutcomeUnknown):
		fmt.Println("the session ended under the add, which may have counted")
	case err != nil:
		fmt.Println("not counted:", err)
	default:
		fmt.Println("visit", n)
	}
}

func ExampleAllocator() {
	ctx := context.Background()
	client, err := framework.Connect(ctx, "localhost:2181")
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	// One write to ZooKeeper for every thousand ids.
	ids := counter.NewInt64(client, "/counters/order-ids").Allocator(1000)
	id, err := ids.Next(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("order", id)
}
