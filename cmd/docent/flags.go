//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/docent-go/docent/cmd/docent/internal/store"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/lease"
)

// globals are the flags that every subcommand takes.
type globals struct {
	flags          *pflag.FlagSet
	settings       store.Settings
	connectTimeout time.Duration
}

func addGlobals(f *pflag.FlagSet) *globals {
	g := &globals{flags: f, connectTimeout: 10 * time.Second}
	s := &g.settings
	s.SessionTimeout = 30 * time.Second
	f.StringVarP(&s.Server, "server", "s", "localhost:2181", "ZooKeeper `servers`, as zk1,zk2:2181/chroot; or redis://, rediss:// or etcd:// ones")
	f.Var((*duration)(&g.connectTimeout), "connect-timeout", "how long to try to reach a server")
	f.Var((*duration)(&s.SessionTimeout), "session-timeout", "how long a lock outlives a holder that has died")
	f.Func("restart-wait", "how long a Redis that has restarted grants nothing, as a `duration` or 0 (default the session timeout, at least 30s)", func(text string) error {
		s.RestartWait = new(time.Duration)
		return (*duration)(s.RestartWait).Set(text)
	})
	f.BoolVar(&s.TLS, "tls", false, "connect over TLS; the other --tls flags imply it")
	f.StringVar(&s.CAFile, "tls-ca", "", "trust the authorities in this PEM `file`, not the system's")
	f.StringVar(&s.CertFile, "tls-cert", "", "present the certificate in this PEM `file`")
	f.StringVar(&s.KeyFile, "tls-key", "", "PEM `file` with the certificate's key, if it has one of its own")
	f.StringVar(&s.TLSName, "tls-server-name", "", "`name` to expect in the servers' certificates")
	f.StringVar(&s.User, "user", "", "log in with this `name`")
	f.StringVar(&s.PasswordFile, "password-file", "", "read the password from this `file`, not from DOCENT_PASSWORD")
	f.BoolVar(&s.SASL, "sasl", false, "log in to ZooKeeper by SASL DIGEST-MD5, not its digest scheme")
	f.StringVar(&s.ACL, "acl", "", "`rights` on new znodes: private (default with credentials), readable, open or scheme:id:cdrwa")
	return g
}

// check completes the flags from the environment, and returns them checked, with path
// in its clean form. zooKeeperOnly, unless it is "", names a feature that needs ZooKeeper.
func (g *globals) check(path, zooKeeperOnly string) (config *store.Config, clean string, err error) {
	if strings.Contains(g.settings.Server, "@") {
		return nil, "", usage(errors.New("--server takes no credentials, since anyone can read a command line; use --user, and " + store.PasswordAdvice))
	}
	g.flags.VisitAll(func(f *pflag.Flag) {
		name := "DOCENT_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value := strings.TrimSpace(os.Getenv(name)); value != "" && !f.Changed {
			if bad := f.Value.Set(value); bad != nil {
				err = fmt.Errorf("%s: %w", name, bad)
			}
		}
	})
	g.settings.Password = os.Getenv("DOCENT_PASSWORD")
	if err == nil && g.connectTimeout == 0 {
		err = errors.New("--connect-timeout must be more than 0")
	}
	if err == nil {
		config, err = g.settings.Check()
	}
	if err == nil && zooKeeperOnly != "" {
		err = config.Refuse(zooKeeperOnly)
	}
	if err == nil {
		clean, err = config.Path(path)
	}
	return config, clean, usage(err)
}

// open connects within limit.
func (g *globals) open(ctx context.Context, config *store.Config, limit time.Duration) (store.Store, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return config.Open(ctx)
}

// noteTimeout says so if the server granted a shorter session timeout than was asked for.
func (g *globals) noteTimeout(s store.Store) {
	if asked := g.settings.SessionTimeout.Truncate(time.Millisecond); s.Timeout() < asked {
		say("the server lowered the session timeout from %v to %v", asked, s.Timeout())
	}
}

// connect is the start of a subcommand that only ZooKeeper has, and that runs no job.
func (g *globals) connect(cmd *cobra.Command, path string) (*framework.Client, string, error) {
	config, path, err := g.check(path, cmd.CommandPath())
	if err != nil {
		return nil, "", err
	}
	s, err := g.open(cmd.Context(), config, g.connectTimeout)
	if err != nil {
		return nil, "", err
	}
	g.noteTimeout(s)
	return s.(store.Ensemble).Client, path, nil
}

// whileReachable calls fn with a context that ends if c goes without a connection for
// the connect timeout. Left alone, an operation retries for several session timeouts.
func (g *globals) whileReachable(ctx context.Context, c *framework.Client, fn func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for state := range c.States(ctx) {
			if state == framework.Suspended || state == framework.Lost {
				patience, stop := context.WithTimeout(ctx, g.connectTimeout)
				if err := c.Await(patience); err != nil {
					cancel(err)
				}
				stop()
			}
		}
	}()
	err := fn(ctx)
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, lease.ErrUnavailable) {
		err = cause
	}
	cancel(nil)
	<-done
	return err
}

// A duration is a flag that also takes a bare number, as seconds.
type duration time.Duration

func (d *duration) Type() string { return "duration" }

func (d *duration) String() string {
	if *d == 0 {
		return "0" // Which help leaves out.
	}
	return time.Duration(*d).String()
}

func (d *duration) Set(text string) error {
	text = strings.ToLower(strings.Join(strings.Fields(text), ""))
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	value, err := time.ParseDuration(text)
	if err != nil || value < 0 {
		return errors.New("want a number of seconds, or a duration such as 500ms, 90s or 1h30m")
	}
	*d = duration(value)
	return nil
}
