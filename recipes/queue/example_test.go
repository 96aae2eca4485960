package queue_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/queue"
)

func Example() {
	ctx := context.Background()
	client, err := framework.Connect(ctx, "localhost:2181")
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	jobs := queue.New(client, "/queues/thumbnails")
	if err := jobs.Put(ctx, []byte("cat.jpg"), []byte("dog.jpg")); err != nil {
		log.Fatal(err)
	}
	// If this process dies, whatever it has not finished goes to another.
	log.Fatal(jobs.Consume(ctx, func(_ context.Context, m queue.Message) error {
		fmt.Printf("resizing %s\n", m.Data)
		return nil
	}))
}

func ExampleConsumer_Take() {
	ctx := context.Background()
	client, err := framework.Connect(ctx, "localhost:2181")
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	reminders := queue.NewDelay(client, "/queues/reminders")
	if err := reminders.Put(ctx, time.Now().Add(time.Minute), []byte("stretch")); err != nil {
		log.Fatal(err)
	}
	item, err := reminders.Take(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer item.Release(ctx) // Does nothing after Ack.
	fmt.Printf("time to %s\n", item.Data)
	if err := item.Ack(ctx); err != nil {
		log.Print("it may be delivered again: ", err)
	}
}
