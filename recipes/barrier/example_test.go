package barrier_test

import (
	"context"
	"fmt"
	"log"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/barrier"
)

func Example() {
	ctx := context.Background()
	client, err := framework.Connect(ctx, "localhost:2181")
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	// Whoever runs the migration calls Set before it and Remove after.
	if err := barrier.New(client, "/barriers/migration").Wait(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println("no migration is running")
}

func ExampleDouble() {
	ctx := context.Background()
	client, err := framework.Connect(ctx, "localhost:2181")
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	member, err := barrier.NewDouble(client, "/barriers/load-test", 5).Enter(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("all five have started")
	if err := member.Leave(ctx); err != nil {
		log.Fatal(err) // For ErrLost, the others may not have waited for this one.
	}
	fmt.Println("all five have finished")
}
