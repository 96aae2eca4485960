package election_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/election"
)

var client *framework.Client

func ExampleElection_Run() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	err := election.New(client, "/leaders/scheduler", "worker-1").Run(ctx, func(ctx context.Context) error {
		fmt.Println("leading")
		<-ctx.Done() // On a loss, Run stands again once this has returned.
		return ctx.Err()
	})
	log.Println(err)
}

func ExampleElection_Leaders() {
	for term, err := range election.New(client, "/leaders/scheduler", "").Leaders(context.Background()) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%q leads with token %d\n", term.ID, term.Token)
	}
}
