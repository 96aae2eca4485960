package redislock_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/docent-go/docent/backends/redislock"
	"github.com/docent-go/docent/lease"
)

func Example() {
	client := redis.NewClient(&redis.Options{Addr: "localhost:6379"})
	defer client.Close()
	store := redislock.New(client)
	defer store.Close()

	err := lease.Do(context.Background(), store.Mutex("locks:report"), func(ctx context.Context) error {
		// ctx ends if the lock is lost.
		l, _ := lease.FromContext(ctx)
		fmt.Println("writing with token", l.Token())
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleNewRedlock() {
	var clients []redis.UniversalClient
	for _, addr := range []string{"redis-a:6379", "redis-b:6379", "redis-c:6379"} {
		client := redis.NewClient(&redis.Options{Addr: addr})
		defer client.Close()
		clients = append(clients, client)
	}
	store := redislock.NewRedlock(clients, redislock.WithTTL(30*time.Second))
	defer store.Close()

	ctx := context.Background()
	l, err := store.Mutex("locks:report").TryLock(ctx)
	switch {
	case errors.Is(err, lease.ErrBusy):
		fmt.Println("someone else is at it")
	case err != nil:
		log.Fatal(err)
	default:
		defer l.Release(ctx)
		fmt.Println("ours until", l.ValidUntil(), "and renewed from then on")
	}
}
