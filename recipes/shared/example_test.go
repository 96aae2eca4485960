package shared_test

import (
	"context"
	"fmt"
	"log"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/semaphore"
	"github.com/docent-go/docent/recipes/shared"
)

func Example() {
	ctx := context.Background()
	client, err := framework.Connect(ctx, "localhost:2181")
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	level, err := shared.StartValue(ctx, client, "/config/log-level", []byte("info"))
	if err != nil {
		log.Fatal(err)
	}
	defer level.Close()
	for now, err := range level.Watch(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("logging at %s\n", now.Value)
	}
}

func ExampleCount() {
	ctx := context.Background()
	client, err := framework.Connect(ctx, "localhost:2181")
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	// Setting this count, in any process, changes how many exports may run at once.
	limit, err := shared.StartCount(ctx, client, "/config/exports", 4)
	if err != nil {
		log.Fatal(err)
	}
	defer limit.Close()
	err = lease.Do(ctx, semaphore.NewShared(client, "/locks/exports", limit), func(context.Context) error {
		fmt.Println("exporting")
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
}
