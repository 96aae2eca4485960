// Demo shows three processes taking turns under one mutex on a throwaway ZooKeeper.
// Then it cuts the holder's network, and checks that the holder is told before anyone
// else is granted the lock.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/docent-go/docent/zktest"
)

const (
	lockPath       = "/demo/lock"
	sessionTimeout = 4 * time.Second
	turnLength     = 400 * time.Millisecond
)

var names = []string{"amber", "birch", "cedar"}

func main() {
	log.SetFlags(0)
	log.SetPrefix("demo: ")
	if len(os.Args) == 4 && os.Args[1] == workerCommand {
		if err := work(os.Args[2], os.Args[3]); err != nil {
			log.Fatal(err)
		}
		return
	}
	if len(os.Args) > 1 {
		log.Fatal("it takes no arguments")
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	err := run(ctx)
	if ctx.Err() != nil {
		log.Print("interrupted; the processes and the server are gone")
		os.Exit(130)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	fmt.Println("Starting a throwaway ZooKeeper...")
	server, err := zktest.Run(ctx, zktest.WithOwnServer())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()

	crew, err := startCrew(server.Addr(), names)
	if err != nil {
		return err
	}
	defer crew.close()
	fmt.Printf("It serves at %s. These processes want the mutex at %s:\n\n", server.Addr(), lockPath)
	for _, name := range names {
		fmt.Printf("  %s  pid %d\n", name, crew.workers[name].cmd.Process.Pid)
	}
	return (&show{crew: crew}).play(ctx)
}
