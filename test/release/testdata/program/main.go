// This is a user's program: it takes a lock, and shows that a rival cannot.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	client, err := framework.Connect(ctx, os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	lock := mutex.New(client, os.Args[2])
	held, err := lock.Lock(ctx)
	if err != nil {
		log.Fatal(err)
	}
	_, err = lock.TryLock(ctx)
	fmt.Printf("token %d, rival busy: %v\n", held.Token(), errors.Is(err, lease.ErrBusy))
	if err := held.Release(ctx); err != nil {
		log.Fatal(err)
	}
}
