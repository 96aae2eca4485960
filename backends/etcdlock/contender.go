package etcdlock

import (
	"bytes"
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/docent-go/docent/backends/internal/engine"
	"github.com/docent-go/docent/lease"
)

var errKeyDeleted = errors.New("its key was deleted from etcd")

// A contender is one acquire, and one key for as long as its session lives.
type contender struct {
	*Store
	prefix string

	ses     *session
	slot    string
	key     string
	created int64            // the key's create revision; 0 if it is not known to exist
	ahead   *mvccpb.KeyValue // the nearest contender in front
	put     *put             // the latest
}

func (s *Store) contend(name string, _ bool) engine.Contender {
	return &contender{Store: s, prefix: name + "/"}
}

func (c *contender) Try(ctx context.Context) (int64, error) {
	if err := c.client.Ctx().Err(); err != nil { // its requests would only time out
		return 0, c.classify(err)
	}
	ctx, cancel := context.WithTimeout(ctx, c.engine.Timeout)
	defer cancel()
	for {
		placed, err := c.look(ctx)
		switch {
		case errors.Is(err, rpctypes.ErrLeaseNotFound):
			// The next look makes a new session.
		case err != nil:
			return 0, c.classify(err)
		case placed && c.ahead != nil:
			return 0, lease.ErrBusy
		case placed && c.ses.fresh():
			return c.created, nil
		case placed:
			// The key may be about to expire. Renew, then see if it is still there.
			if err := c.ses.renew(ctx); err != nil && !errors.Is(err, rpctypes.ErrLeaseNotFound) {
				return 0, c.classify(err)
			}
		}
	}
}

// look joins the line if need be, and finds who is ahead. It reports whether the
// contender's own key was in the same reading, without which that means nothing.
func (c *contender) look(ctx context.Context) (placed bool, err error) {
	if c.ses == nil || c.ses.alive.Err() != nil {
		ses, err := c.session(ctx, c.prefix)
		if err != nil {
			return false, err
		}
		c.ses, c.slot, c.created = ses, ses.takeSlot(), 0
		c.key = c.prefix + c.slot
	}
	var line *clientv3.GetResponse
	if c.created == 0 {
		if line, err = c.join(ctx); err != nil {
			return false, err
		}
	}
	// The nearest two keys are enough, unless the second is not a contender.
	for _, limit := range []int64{2, 0} {
		if line == nil {
			if line, err = c.client.Get(ctx, c.prefix, newestFirst(c.created, limit)...); err != nil {
				return false, err
			}
		}
		if len(line.Kvs) == 0 || string(line.Kvs[0].Key) != c.key {
			c.created = 0
			return false, nil
		}
		if c.ahead = c.firstContender(line.Kvs[1:]); c.ahead != nil || !line.More {
			break
		}
		line = nil
	}
	return true, nil
}

// newestFirst lists a prefix from revision from backwards. 0 means no bound.
func newestFirst(from, limit int64) []clientv3.OpOption {
	return []clientv3.OpOption{
		clientv3.WithPrefix(), clientv3.WithMaxCreateRev(from), clientv3.WithLimit(limit),
		clientv3.WithSort(clientv3.SortByCreateRevision, clientv3.SortDescend),
	}
}

// firstContender skips plain data, and the keys of locks with longer names.
func (c *contender) firstContender(kvs []*mvccpb.KeyValue) *mvccpb.KeyValue {
	for _, kv := range kvs {
		if kv.Lease != 0 && !bytes.ContainsRune(bytes.TrimLeft(kv.Key[len(c.prefix):], "/"), '/') {
			return kv
		}
	}
	return nil
}

// A put is a request that creates the key. One that was cancelled could be overtaken
// by its own delete, so it runs on in the background.
type put struct {
	repeat bool // an earlier one may have landed, or may yet
	done   chan struct{}
	resp   *clientv3.TxnResponse
	err    error
}

// join creates the key and returns the end of the line. If an earlier attempt
// turns out to have created it, there is no listing.
func (c *contender) join(ctx context.Context) (*clientv3.GetResponse, error) {
	ses, key, p := c.ses, c.key, &put{repeat: c.put != nil, done: make(chan struct{})}
	c.put = p
	c.engine.Go(func() {
		defer close(p.done)
		ctx, cancel := c.engine.Request()
		defer cancel()
		txn := c.client.Txn(ctx)
		create := []clientv3.Op{clientv3.OpPut(key, "", clientv3.WithLease(ses.id)), clientv3.OpGet(c.prefix, newestFirst(0, 2)...)}
		if p.repeat {
			txn = txn.If(clientv3.Compare(clientv3.CreateRevision(key), "=", 0)).Then(create...).Else(clientv3.OpGet(key))
		} else {
			txn = txn.Then(create...)
		}
		p.resp, p.err = txn.Commit()
		ses.notePut(key, p.err)
	})
	select {
	case <-p.done:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	switch {
	case p.err != nil:
		return nil, p.err
	case !p.resp.Succeeded:
		c.created = p.resp.Responses[0].GetResponseRange().Kvs[0].CreateRevision
		return nil, nil
	}
	c.created = p.resp.Header.Revision
	return (*clientv3.GetResponse)(p.resp.Responses[1].GetResponseRange()), nil
}

func (c *contender) Wait(ctx context.Context) error {
	// The timeout is for a watch that hangs on a member which has gone silent.
	watch, cancel := context.WithTimeout(ctx, c.engine.TTL)
	defer cancel()
	_ = c.awaitDelete(watch, string(c.ahead.Key), c.ahead.CreateRevision)
	if ctx.Err() == nil {
		return nil
	}
	return c.ses.outage()
}

func (c *contender) ValidUntil() time.Time { return c.ses.validUntil() }

func (c *contender) Keep(ctx context.Context) error { return c.awaitDelete(ctx, c.key, c.created) }

func (c *contender) Leave() <-chan error {
	left := make(chan error, 1)
	if c.put == nil {
		close(left)
		return left
	}
	c.engine.Go(func() {
		<-c.put.done
		gone, err := c.delete()
		if err == nil && c.put.err == nil && !c.put.repeat {
			c.ses.freeSlot(c.slot)
		} else {
			c.ses.retire(c.key)
		}
		if gone {
			left <- errKeyDeleted
		}
		close(left)
		for failures := 0; errors.Is(err, lease.ErrUnavailable) && c.engine.Pause(c.ses.alive, failures); failures++ {
			_, err = c.delete()
		}
	})
	return left
}

// delete reports whether the key was gone already.
func (c *contender) delete() (gone bool, err error) {
	ctx, cancel := c.engine.Request()
	defer cancel()
	resp, err := c.client.Delete(ctx, c.key)
	return err == nil && resp.Deleted == 0, c.classify(err)
}
