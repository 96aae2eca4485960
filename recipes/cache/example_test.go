package cache_test

import (
	"context"
	"fmt"
	"log"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/cache"
)

func Example() {
	ctx := context.Background()
	client, err := framework.Connect(ctx, "zk1,zk2,zk3")
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	config, err := cache.Start(ctx, client, "/config")
	if err != nil {
		log.Fatal(err)
	}
	defer config.Close()

	if n, ok := config.Get("/config/db/url"); ok {
		fmt.Printf("the database is at %s\n", n.Data)
	}
	for event, err := range config.Events(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(event.Type, event.Node.Path)
	}
}
