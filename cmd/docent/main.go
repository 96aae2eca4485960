//go:build unix

// Docent runs a command under a distributed lock, and shows who holds what.
//
// Its manual is docs/command.md.
package main

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/docent-go/docent/cmd/docent/internal/survey"
)

// version is set by the linker in a release.
var version string

func main() {
	debug.SetGCPercent(400) // Or a session's buffers set off a collection in every run.
	os.Exit(conclude(newRoot().ExecuteContextC(context.Background())))
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "docent",
		Short: "Run commands under distributed locks, and see who holds what",
		Long: `Docent runs a command under a lock on ZooKeeper, Redis or etcd, and ends the
command before anyone else can be given that lock.

Each global flag can also be set in the environment: --server as DOCENT_SERVER,
--tls-ca as DOCENT_TLS_CA, and so on.`,
		Example: `  docent lock /locks/backup -- ./backup.sh
  docent lead /services/scheduler -- ./scheduler
  docent status`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	g := addGlobals(root.PersistentFlags())
	root.AddCommand(newLock(g), newLead(g), newStatus(g), newRevoke(g))
	return root
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version // Set by go install.
	}
	return version
}

// say tells the user something. Standard output is the job's.
func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "docent:", survey.Printable(fmt.Sprintf(format, args...)))
}
