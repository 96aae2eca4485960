package election

import (
	"context"
	"errors"
	"time"

	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/retry"
)

// shortTerm is the length under which terms in a row are followed by growing pauses, so
// that a function that returns at once does not make a busy loop.
const shortTerm = time.Second

var pause = retry.Exponential(10*time.Millisecond, time.Second, -1)

// Run stands for election and calls lead whenever it wins. lead's context ends when
// leadership is lost or ctx ends, and Run always waits for lead to return before it
// resigns or stands again. What follows depends on why lead returned:
//
//   - After a loss, Run stands again, whatever lead returned.
//   - After ctx has ended, Run returns its error. Leadership is kept while lead winds
//     down, and the lease from [lease.FromContext] signals a loss during that time.
//   - Otherwise an error from lead ends Run, and nil yields to the next candidate and
//     stands again.
//
// Run also ends if the client is closed or the election can never be joined.
func (e *Election) Run(ctx context.Context, lead func(context.Context) error) error {
	for short := 0; ; {
		term, err := e.Campaign(ctx)
		if err != nil {
			return err
		}
		began := time.Now()
		err = serve(ctx, term, lead)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			return err
		case time.Since(began) >= shortTerm:
			short = 0
			continue
		}
		wait, _ := pause(short, 0)
		short++
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

// serve runs lead for one term and resigns. It returns nil if the term was lost. That is
// judged by the term's own release, since lead's error may be the loss of some other lease.
func serve(ctx context.Context, term *lease.Lease, lead func(context.Context) error) error {
	var result error
	resigned := lease.Do(ctx, won{term}, func(ctx context.Context) error {
		result = lead(ctx)
		return nil
	})
	switch {
	case errors.Is(resigned, lease.ErrLost):
		return nil
	case result != nil:
		return result
	}
	return resigned
}

// won is a Locker that has been acquired already.
type won struct{ term *lease.Lease }

func (w won) Lock(context.Context) (*lease.Lease, error)    { return w.term, nil }
func (w won) TryLock(context.Context) (*lease.Lease, error) { return w.term, nil }
