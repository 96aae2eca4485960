//go:build container

package zkcontainer_test

import (
	"context"
	"fmt"
	"log"

	"github.com/docent-go/docent/zktest/zkcontainer"
)

func ExampleRun() {
	server, err := zkcontainer.Run(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	fmt.Println(server.Command("ruok"))
	// Output: imok <nil>
}
