package redislock

import (
	"context"
	"errors"
	"os"

	"github.com/redis/go-redis/v9"
)

// listen subscribes to the store's channel on every server, the first time that
// anyone has to wait. A message is only a hint to ask again, so losing one costs
// time and nothing else.
func (s *Store) listen() {
	s.listenOnce.Do(func() {
		for _, server := range s.servers {
			s.engine.Go(func() {
				for failures := 0; ; failures++ {
					if s.subscribe(server.client) {
						failures = 0
						s.wakeAll() // so that waiters learn of the outage
					}
					if !s.engine.Pause(s.engine.Open(), failures) {
						return
					}
				}
			})
		}
	})
}

// subscribe wakes waiters until the connection fails, and reports whether it ever worked.
func (s *Store) subscribe(client redis.UniversalClient) (worked bool) {
	ctx := s.engine.Open()
	sub := client.Subscribe(ctx, channelPrefix+s.id)
	defer func() { _ = sub.Close() }()
	defer context.AfterFunc(ctx, func() { _ = sub.Close() })()

	for pinged := false; ; {
		received, err := sub.ReceiveTimeout(ctx, s.engine.Timeout)
		if err != nil && (pinged || !errors.Is(err, os.ErrDeadlineExceeded) || sub.Ping(ctx) != nil) {
			return worked
		}
		pinged = err != nil
		switch received := received.(type) {
		case *redis.Subscription:
			worked = true
			s.wakeAll() // for whatever was published before
		case *redis.Message:
			s.mu.Lock()
			nudge(s.waiters[received.Payload])
			s.mu.Unlock()
		}
	}
}

func (s *Store) wakeAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, wake := range s.waiters {
		nudge(wake)
	}
}

func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
