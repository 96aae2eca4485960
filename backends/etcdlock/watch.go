package etcdlock

import (
	"context"
	"strconv"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/metadata"
)

// streamHeader is gRPC metadata that etcd ignores. The client puts watches with the
// same metadata on one stream, so a new value opens a new stream.
const streamHeader = "docent-watch-stream"

// awaitDelete returns errKeyDeleted when the key created at that revision is gone.
// It also returns when ctx or the session ends.
func (c *contender) awaitDelete(ctx context.Context, key string, created int64) error {
	// Watches with the same metadata share a stream, so the caller's stays out.
	watch, cancel := context.WithCancel(clientv3.WithRequireLeader(c.ses.alive))
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	for failures := 0; !c.watchDelete(watch, key, created); failures++ {
		if c.engine.Pause(watch, failures) {
			continue
		}
		if c.engine.Open().Err() != nil {
			return ErrClosed
		}
		return errExpired
	}
	return errKeyDeleted
}

// watchDelete watches from the present and then reads. A watch from a past
// revision would need no read, but etcd serves those only every 100 ms.
func (c *contender) watchDelete(ctx context.Context, key string, created int64) (deleted bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream := c.stream.Load()
	onStream := metadata.AppendToOutgoingContext(ctx, streamHeader, strconv.FormatInt(stream, 10))
	for resp := range c.client.Watch(onStream, key, clientv3.WithCreatedNotify(), clientv3.WithFilterPut()) {
		for _, event := range resp.Events {
			// A member that lags may still report an earlier key of that name.
			if event.Kv.ModRevision > created {
				return true
			}
		}
		if resp.Created {
			read, cancel := context.WithTimeout(ctx, c.engine.Timeout)
			now, err := c.client.Get(read, key)
			cancel()
			if err != nil || len(now.Kvs) == 0 || now.Kvs[0].CreateRevision != created {
				return err == nil
			}
		}
	}
	if ctx.Err() == nil {
		// etcd has ended or refused the watch. It checks each one against the token with
		// which the stream was opened, so once that has expired only a new stream, which
		// logs in afresh, will do. Watches that are refused together move to the same one.
		c.stream.CompareAndSwap(stream, stream+1)
	}
	return false
}
