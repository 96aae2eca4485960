package lease_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/lease/leasetest"
)

func ExampleDo() {
	var locker lease.Locker = new(leasetest.Locker) // or mutex.New(client, "/locks/report")

	err := lease.Do(context.Background(), locker, func(ctx context.Context) error {
		l, _ := lease.FromContext(ctx)
		fmt.Println("writing with token", l.Token())
		return nil
	})
	if errors.Is(err, lease.ErrLost) {
		fmt.Println("someone else may have run at the same time")
	}
	// Output: writing with token 1
}

func ExampleAll() {
	from, to := &leasetest.Locker{Path: "/accounts/b"}, &leasetest.Locker{Path: "/accounts/a"}

	err := lease.Do(context.Background(), lease.All(from, to), func(ctx context.Context) error {
		l, _ := lease.FromContext(ctx)
		parts := l.Parts()
		fmt.Println("transfer with tokens", parts[0].Token(), "and", parts[1].Token())
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: transfer with tokens 1 and 1
}

// Work that takes two seconds to stop is told two seconds before the deadline.
func ExampleLease_WithMargin() {
	l, err := new(leasetest.Locker).Lock(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	defer l.Release(context.Background())

	ctx, cancel := l.WithMargin(2 * time.Second)
	defer cancel()
	for batch := 1; batch <= 2 && ctx.Err() == nil; batch++ {
		fmt.Println("batch", batch)
	}
	// Output:
	// batch 1
	// batch 2
}
