// Package example is the command line that the example programs share.
package example

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

// Main calls run with a client of the servers in the program's argument, or of a
// throwaway server if there is none. The context ends on SIGINT or SIGTERM.
func Main(run func(context.Context, *framework.Client) error) {
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Give a connect string such as zk1:2181,zk2:2181, or nothing for a throwaway ZooKeeper.")
	}
	if flag.Parse(); flag.NArg() > 1 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := withClient(ctx, flag.Arg(0), run); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withClient(ctx context.Context, servers string, run func(context.Context, *framework.Client) error) (err error) {
	if servers == "" {
		var server *zktest.Server
		if server, err = zktest.Run(ctx, zktest.WithOwnServer()); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, server.Close()) }()
		servers = server.Addr()
	}

	connecting, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	client, err := framework.Connect(connecting, servers)
	if err != nil {
		return err
	}
	defer client.Close()
	return run(ctx, client)
}
