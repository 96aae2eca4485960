// Fencing guards a resource with a mutex, and passes each lease's token to a store that
// rejects stale ones. No lock can recall a write that is already on its way; the token
// makes it harmless when it arrives.
//
//	go run ./examples/fencing [servers]
package main

import (
	"context"
	"fmt"
	"sync"

	"github.com/docent-go/docent/examples/internal/example"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
)

func main() { example.Main(run) }

func run(ctx context.Context, client *framework.Client) error {
	lock := mutex.New(client, "/docent-examples/fencing")
	var prices store

	// The first write is held up in the network. Its sender gives up on it and lets go.
	var late func()
	err := update(ctx, lock, func(token int64) error {
		fmt.Printf("token %d: sent price 10, but the request is held up\n", token)
		late = func() { fmt.Printf("token %d: price 10 arrives late: %v\n", token, prices.put(token, 10)) }
		return nil
	})
	if err != nil {
		return err
	}

	err = update(ctx, lock, func(token int64) error {
		fmt.Printf("token %d: writing price 20\n", token)
		return prices.put(token, 20)
	})
	if err != nil {
		return err
	}

	late()
	fmt.Println("the price is", prices.price)
	return nil
}

// update calls write under the lock, with the token that must accompany what it writes.
func update(ctx context.Context, lock lease.Locker, write func(token int64) error) error {
	return lease.Do(ctx, lock, func(ctx context.Context) error {
		held, _ := lease.FromContext(ctx)
		return write(held.Token())
	})
}

// A store stands in for a database, where put would be one statement:
//
//	UPDATE prices SET price = $2, token = $1 WHERE item = $3 AND token <= $1
type store struct {
	mu    sync.Mutex
	token int64 // the largest seen
	price int
}

func (s *store) put(token int64, price int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if token < s.token {
		return fmt.Errorf("rejected, since token %d has written", s.token)
	}
	s.token, s.price = token, price
	return nil
}
