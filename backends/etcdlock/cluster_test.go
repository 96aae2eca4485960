package etcdlock_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/docent-go/docent/backends/etcdlock"
	"github.com/docent-go/docent/internal/storetest"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/zktest"
)

func startCluster(t *testing.T) (members []*storetest.Server, addrs []string) {
	var peers []string
	for i := range 3 {
		peers = append(peers, fmt.Sprintf("m%d=http://127.0.0.1:%d", i, zktest.ReservePort(t)))
	}
	var starts []*testkit.Future[*storetest.Server] // none is ready until a second has started
	for _, peer := range peers {
		name, url, _ := strings.Cut(peer, "=")
		starts = append(starts, testkit.Go(t, func(ctx context.Context) (*storetest.Server, error) {
			return storetest.RunEtcd(ctx, storetest.NoFsync, "--name", name, "--listen-peer-urls", url,
				"--initial-advertise-peer-urls", url, "--initial-cluster", strings.Join(peers, ","))
		}))
	}
	for _, start := range starts {
		member := start.Must(t)
		t.Cleanup(func() { _ = member.Close() })
		members, addrs = append(members, member), append(addrs, member.Addr())
	}
	return members, addrs
}

func TestLeaseAndLineSurviveTheLeadersDeath(t *testing.T) {
	t.Parallel()
	members, addrs := startCluster(t)
	s := &site{t, testkit.Context(t), "/lock", storetest.EtcdClient(t, addrs...)}
	l := s.lock(s.mutex(etcdlock.WithTTL(20 * time.Second)))
	next := testkit.Go(t, s.mutex().Lock)
	keys := s.line(2)

	leader := -1
	testkit.Until(t, "there is a leader", func() bool {
		leader = slices.IndexFunc(addrs, func(addr string) bool {
			status, err := s.direct.Status(s.ctx, addr)
			return err == nil && status.Leader == status.Header.MemberId
		})
		return leader >= 0
	})
	members[leader].Kill()
	deadline := l.ValidUntil()
	testkit.Until(t, "it is renewed", func() bool { return !l.ValidUntil().Equal(deadline) })
	require.False(t, next.Done())
	require.NoError(t, l.Release(s.ctx))
	assert.Equal(t, keys[1].CreateRevision, next.Must(t).Token())
}

// The reads are altered to come from a later term than the keep-alives, as if a
// deposed leader were answering those.
func TestKeepAliveFromAnEarlierTermDoesNotRenew(t *testing.T) {
	s := newSite(t)
	var altered atomic.Int64
	client := s.dial(func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		err := invoke(ctx, method, req, reply, cc, opts...)
		if read, ok := reply.(*etcdserverpb.RangeResponse); ok && err == nil {
			read.Header.RaftTerm++
			altered.Add(1)
		}
		return err
	})
	l := s.lock(s.store(client, etcdlock.WithTTL(4*time.Second)).Mutex(s.name))
	testkit.Receive(t, l.Context().Done())
	require.ErrorIs(t, context.Cause(l.Context()), lease.ErrLost)
	assert.Positive(t, altered.Load())
}
