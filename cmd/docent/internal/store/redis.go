package store

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/docent-go/docent/backends/redislock"
	"github.com/docent-go/docent/lease"
)

type redisStore struct {
	locks   *redislock.Store
	clients []redis.UniversalClient
	timeout time.Duration
	pings   sync.WaitGroup
	notice  restartNotice
}

// A restartNotice is a log handler that keeps the lock store's latest word of a restart wait.
type restartNotice struct {
	mu    sync.Mutex
	text  string
	until time.Time
}

func (n *restartNotice) Enabled(context.Context, slog.Level) bool { return true }
func (n *restartNotice) WithAttrs([]slog.Attr) slog.Handler       { return n }
func (n *restartNotice) WithGroup(string) slog.Handler            { return n }

func (n *restartNotice) Handle(_ context.Context, record slog.Record) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	for attr := range record.Attrs {
		if attr.Key == "wait" {
			n.text = record.Message
			n.until = record.Time.Add(attr.Value.Duration())
		}
	}
	return nil
}

// RestartWait says why s grants nothing for now, if it is a Redis in its restart wait.
// Otherwise it returns "".
func RestartWait(s Store) string {
	r, ok := s.(*redisStore)
	if !ok {
		return ""
	}
	r.notice.mu.Lock()
	defer r.notice.mu.Unlock()
	if time.Now().After(r.notice.until) {
		return ""
	}
	return r.notice.text
}

func (s *redisStore) Mutex(name string) lease.Locker { return s.locks.Mutex(name) }
func (s *redisStore) Timeout() time.Duration         { return s.timeout }

func (s *redisStore) Close() {
	_ = s.locks.Close()
	for _, client := range s.clients {
		_ = client.Close()
	}
	s.pings.Wait()
}

func database(path string) (uint64, error) {
	return strconv.ParseUint("0"+strings.TrimPrefix(path, "/"), 10, 31)
}

func (c *Config) checkRedis() error {
	seen := map[string]bool{}
	for i, u := range c.endpoints {
		if _, err := database(u.Path); err != nil {
			return fmt.Errorf("server %d: only a database number may follow the port", i+1)
		}
		if seen[u.Host] {
			return fmt.Errorf("%s is listed twice, and Redlock needs independent servers", u.Host)
		}
		seen[u.Host] = true
		if user, password := c.at(u); user != "" && password == "" { // A password alone is the default user's.
			return paired(user, password)
		}
	}
	return nil
}

// openRedis returns once a majority has answered.
func (c *Config) openRedis(ctx context.Context) (Store, error) {
	logging.Disable()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &redisStore{timeout: c.timeout}
	answers := make(chan error, len(c.endpoints))
	for _, u := range c.endpoints {
		db, _ := database(u.Path)
		options := &redis.Options{
			Addr: u.Host, DB: int(db), TLSConfig: c.tls.Clone(),
			MaxRetries: -1, DialerRetries: 1, // reach and the lock do their own retrying.
			ContextTimeoutEnabled: true, DisableIdentity: true,
			MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
		}
		options.Username, options.Password = c.at(u)
		if u.Scheme == "rediss" && c.tls == nil {
			options.TLSConfig = new(tls.Config)
		}
		client := redis.NewClient(options)
		s.clients = append(s.clients, client)
		s.pings.Go(func() {
			answers <- reach(ctx, u.Host, func() error {
				if err := client.Ping(ctx).Err(); !redis.IsPermissionError(err) { // A user may lock, yet not ping.
					return err
				}
				return nil
			})
		})
	}
	opts := []redislock.Option{redislock.WithTTL(c.timeout), redislock.WithLogger(slog.New(&s.notice))}
	if c.restartWait != nil {
		opts = append(opts, redislock.WithRestartWait(*c.restartWait))
	}
	s.locks = redislock.NewRedlock(s.clients, opts...)

	majority := len(s.clients)/2 + 1
	var failures []error
	for reached := 0; ctx.Err() == nil && len(failures) <= len(s.clients)-majority; {
		select {
		case err := <-answers:
			if err != nil {
				failures = append(failures, err)
			} else if reached++; reached == majority {
				return s, nil
			}
		case <-ctx.Done():
		}
	}
	timedOut := ctx.Err() != nil
	cancel()
	s.Close() // A read in progress ends with its connection, not with a cancelled context.
	for timedOut && len(answers) > 0 {
		failures = append(failures, <-answers)
	}
	return nil, cmp.Or(errors.Join(failures...), lease.ErrUnavailable)
}

func redisDenied(err error) bool {
	return redis.IsAuthError(err) || redis.IsPermissionError(err) ||
		refusedByRedis(err) && strings.Contains(err.Error(), "The user executing the script can't")
}

// refusedByRedis reports whether err is a reply that asking again will not change.
func refusedByRedis(err error) bool {
	reply, ok := errors.AsType[redis.Error](err)
	return ok && strings.HasPrefix(reply.Error(), "ERR ") && !redis.IsMaxClientsError(err)
}
