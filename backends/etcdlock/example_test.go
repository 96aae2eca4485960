package etcdlock_test

import (
	"context"
	"fmt"
	"log"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/docent-go/docent/backends/etcdlock"
	"github.com/docent-go/docent/lease"
)

func Example() {
	client, err := clientv3.NewFromURL("localhost:2379")
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	store := etcdlock.New(client)
	defer store.Close()

	// This also excludes `etcdctl lock /locks/report`.
	err = lease.Do(context.Background(), store.Mutex("/locks/report"), func(ctx context.Context) error {
		// ctx ends if the lock is lost.
		l, _ := lease.FromContext(ctx)
		fmt.Println("writing at revision", l.Token())
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
}
