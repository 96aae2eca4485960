package rwlock_test

import (
	"context"
	"fmt"
	"log"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/rwlock"
)

var client *framework.Client

func Example() {
	catalogue := rwlock.New(client, "/locks/catalogue")
	err := lease.Do(context.Background(), catalogue.RLocker(), func(ctx context.Context) error {
		fmt.Println("no writer can enter until this returns or ctx ends")
		return ctx.Err()
	})
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleRWLock_Downgrade() {
	ctx := context.Background()
	catalogue := rwlock.New(client, "/locks/catalogue")
	write, err := catalogue.Lock(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer write.Release(ctx)
	fmt.Println("rebuilding under token", write.Token())

	read, err := catalogue.Downgrade(ctx, write)
	if err != nil {
		log.Fatal(err)
	}
	defer read.Release(ctx)
	fmt.Println("serving what was just built, beside other readers")
}
