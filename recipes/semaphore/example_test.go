package semaphore_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/semaphore"
)

var client *framework.Client

func Example() {
	connections := semaphore.New(client, "/limits/warehouse", 16)
	err := lease.Do(context.Background(), connections.Locker(4), func(ctx context.Context) error {
		fmt.Println("exporting over 4 of the 16 connections")
		return ctx.Err()
	})
	if errors.Is(err, lease.ErrLost) {
		fmt.Println("the permits were lost, and the export was told to stop")
	} else if err != nil {
		log.Fatal(err)
	}
}
