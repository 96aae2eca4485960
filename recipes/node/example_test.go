package node_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/node"
)

func Example() {
	ctx := context.Background()
	client, err := framework.Connect(ctx, "zk1,zk2,zk3")
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	// The node comes back by itself after a deletion or a lost session.
	n, err := node.Start(ctx, client, "/workers/w7", []byte("warming up"))
	if err != nil {
		log.Fatal(err)
	}
	defer n.Close()

	if err := n.Set(ctx, []byte("ready")); err != nil {
		log.Fatal(err)
	}
	if err := n.Err(); err != nil {
		fmt.Println("not advertised just now:", err)
	}
}

func ExampleWithTTL() {
	ctx := context.Background()
	client, err := framework.Connect(ctx, "zk1,zk2,zk3")
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	// The assignment survives a restart of this process, if that is quick.
	n, err := node.Start(ctx, client, "/shards/12/owner", []byte("w7"), node.WithTTL(5*time.Minute))
	if err != nil {
		log.Fatal(err)
	}
	defer n.Close()
}
