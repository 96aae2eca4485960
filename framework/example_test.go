package framework_test

import (
	"context"
	"fmt"
	"log"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/zktest"
)

func Example() {
	ctx := context.Background()
	server, err := zktest.Run(ctx) // a throwaway ZooKeeper
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	client, err := framework.Connect(ctx, server.Addr()+"/my-app")
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	_, err = client.Create(ctx, "/config/colour", []byte("green"), framework.PersistentParents(), framework.OrSetData())
	if err != nil {
		log.Fatal(err)
	}
	data, _, err := client.Get(ctx, "/config/colour")
	fmt.Println(string(data), err)
	// Output: green <nil>
}

var client *framework.Client

func ExampleClient_Watch() {
	for node, err := range client.Watch(context.Background(), "/config/colour") {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("the colour is now", string(node.Data))
	}
}

func ExampleGuard() {
	err := lease.Do(context.Background(), mutex.New(client, "/locks/ledger"), func(ctx context.Context) error {
		held, _ := lease.FromContext(ctx)
		// However long this process is paused here, the write cannot land under another holder.
		_, err := client.Commit(ctx, framework.Guard(held), framework.SetOp("/ledger", []byte("balanced")))
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
}
