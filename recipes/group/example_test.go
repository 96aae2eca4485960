package group_test

import (
	"context"
	"fmt"
	"log"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/group"
)

func Example() {
	ctx := context.Background()
	client, err := framework.Connect(ctx, "zk1,zk2,zk3")
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	me, err := group.Join(ctx, client, "/indexers", "indexer-3", []byte("10.0.0.3:7000"))
	if err != nil {
		log.Fatal(err)
	}
	defer me.Close()

	for change, err := range me.Changes(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(change.ID, change.Type, "and there are", len(me.Members()))
	}
}
