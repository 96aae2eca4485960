package main

import (
	"context"
	"fmt"
	"time"

	"github.com/docent-go/docent/zktest"
)

// A show directs the crew, narrates its reports, and fails on any that is out of order.
type show struct {
	crew   *crew
	began  time.Time
	holder report // the latest grant
}

func (s *show) play(ctx context.Context) error {
	s.began = time.Now()
	fmt.Print("\n1. They take turns. Each holder gets a larger fencing token.\n\n")
	if err := s.granted(ctx); err != nil {
		return err
	}
	for range 2 * len(names) {
		if err := s.handOver(ctx); err != nil {
			return err
		}
	}

	fmt.Printf("\n2. The holder is cut off. The session timeout is %v.\n\n", sessionTimeout)
	victim := s.holder.who
	network := s.crew.workers[victim].network
	network.Silence(zktest.Both)
	s.say(victim, "is cut off from ZooKeeper, without so much as a reset")
	if err := s.ended(ctx, loses); err != nil {
		return err
	}
	told := time.Now()
	s.say(victim, "is told that the lock is lost, and stops working")
	if err := s.granted(ctx); err != nil {
		return err
	}
	successor, notice := s.holder.who, time.Since(told)

	fmt.Print("\n3. The network heals.\n\n")
	network.Heal()
	s.say(victim, "can reach ZooKeeper again, and goes back in line")
	for s.holder.who != victim {
		if err := s.handOver(ctx); err != nil {
			return err
		}
	}

	fmt.Printf("\nChecked: there were never two holders, every token was larger than the last,\n"+
		"and %s was told %.1f s before %s took over.\n", victim, notice.Seconds(), successor)
	return nil
}

// handOver lets the holder work for a while, has it release, and waits for the next.
func (s *show) handOver(ctx context.Context) error {
	time.Sleep(turnLength)
	if _, err := fmt.Fprintln(s.crew.workers[s.holder.who].input); err != nil {
		return err
	}
	if err := s.ended(ctx, releases); err != nil {
		return err
	}
	return s.granted(ctx)
}

// granted requires the next report to be a grant with a larger token.
func (s *show) granted(ctx context.Context) error {
	r, err := s.crew.next(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("waiting for a holder: %w", err)
	case r.what != holds || r.token <= s.holder.token:
		return fmt.Errorf("expected a holder with a token above %d, but %s %s with %d", s.holder.token, r.who, r.what, r.token)
	}
	s.holder = r
	s.say(r.who, fmt.Sprint("holds the lock with token ", r.token))
	return nil
}

// ended requires the next report to be the end of the present hold.
func (s *show) ended(ctx context.Context, how string) error {
	r, err := s.crew.next(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("waiting until %s %s the lock: %w", s.holder.who, how, err)
	case r != report{s.holder.who, how, s.holder.token}:
		return fmt.Errorf("%s %s the lock before %s %s it", r.who, r.what, s.holder.who, how)
	}
	return nil
}

func (s *show) say(who, what string) {
	fmt.Printf("  %5.1f s  %s %s\n", time.Since(s.began).Seconds(), who, what)
}
