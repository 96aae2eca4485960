// Package zkcontainer runs the servers of package zktest in containers, through
// testcontainers-go. They take the same options and have the same methods.
//
// The image is the one given to [WithImage], or else $ZKTEST_IMAGE, or else
// [DefaultImage]. It needs /bin/sh, java on the PATH, and ZooKeeper where the
// official image or Debian's package puts it, or at the image's $ZOOKEEPER_HOME.
//
// The Docker engine must run on this machine, since servers are reached on
// loopback. The members of an ensemble use the host's network, which Docker
// Desktop offers only as a setting.
package zkcontainer

import (
	"cmp"
	"context"
	"os"
	"strings"
	"testing"

	"github.com/docent-go/docent/zktest"
	"github.com/docent-go/docent/zktest/internal/launch"
)

// DefaultImage is Docker's official ZooKeeper image.
const DefaultImage = "zookeeper:3.9"

// WithImage names the image to run.
func WithImage(image string) zktest.Option {
	return func(c *launch.Config) {
		image := cmp.Or(strings.TrimSpace(image), strings.TrimSpace(os.Getenv("ZKTEST_IMAGE")), DefaultImage)
		c.Container = func(ctx context.Context, spec launch.Spec) (launch.Instance, error) {
			return create(ctx, image, spec)
		}
	}
}

// Start is [zktest.Start] with the server in a container.
func Start(t testing.TB, opts ...zktest.Option) *zktest.Server {
	t.Helper()
	return zktest.Start(t, contained(opts)...)
}

// Run is [zktest.Run] with the server in a container.
func Run(ctx context.Context, opts ...zktest.Option) (*zktest.Server, error) {
	return zktest.Run(ctx, contained(opts)...)
}

// StartEnsemble is [zktest.StartEnsemble] with each member in a container.
func StartEnsemble(t testing.TB, opts ...zktest.Option) *zktest.Ensemble {
	t.Helper()
	return zktest.StartEnsemble(t, contained(opts)...)
}

// RunEnsemble is [zktest.RunEnsemble] with each member in a container.
func RunEnsemble(ctx context.Context, opts ...zktest.Option) (*zktest.Ensemble, error) {
	return zktest.RunEnsemble(ctx, contained(opts)...)
}

func contained(opts []zktest.Option) []zktest.Option {
	return append([]zktest.Option{WithImage("")}, opts...)
}
