package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
)

// workerCommand is the argument that makes the demo one of its own child processes.
const workerCommand = "worker"

// What a worker reports.
const (
	holds    = "holds"
	releases = "releases"
	loses    = "loses"
)

// work takes the lock again and again. Each line of input ends a turn, and the end of
// input ends the process, so it cannot outlive the demo.
func work(name, servers string) error {
	signal.Ignore(os.Interrupt) // Ctrl-C reaches us too, but the demo does the cleaning up.
	enough := make(chan struct{}, 1)
	go func() {
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			enough <- struct{}{}
		}
		os.Exit(0)
	}()

	client, err := framework.New(servers, framework.WithSessionTimeout(sessionTimeout))
	if err != nil {
		return err
	}
	defer client.Close()
	lock := mutex.New(client, lockPath)

	for {
		err := lease.Do(context.Background(), lock, func(ctx context.Context) error {
			held, _ := lease.FromContext(ctx)
			fmt.Println(name, holds, held.Token())
			select {
			case <-enough:
				fmt.Println(name, releases, held.Token())
			case <-ctx.Done():
				fmt.Println(name, loses, held.Token())
			}
			return nil
		})
		if err != nil && !errors.Is(err, lease.ErrLost) {
			return err
		}
	}
}
