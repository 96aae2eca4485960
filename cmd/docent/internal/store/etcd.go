package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/grpclog"
	"google.golang.org/grpc/status"

	"github.com/docent-go/docent/backends/etcdlock"
	"github.com/docent-go/docent/lease"
)

type etcdStore struct {
	locks   *etcdlock.Store
	client  *clientv3.Client
	timeout time.Duration
}

func (s *etcdStore) Mutex(name string) lease.Locker { return s.locks.Mutex(name) }
func (s *etcdStore) Timeout() time.Duration         { return s.timeout }

func (s *etcdStore) Close() {
	_ = s.locks.Close()
	_ = s.client.Close()
}

func (c *Config) checkEtcd() error {
	for i, u := range c.endpoints {
		if u.Path != "" {
			return fmt.Errorf("server %d: nothing may follow the port of an etcd server", i+1)
		}
	}
	return paired(c.at(c.endpoints[0]))
}

func (c *Config) openEtcd(ctx context.Context) (Store, error) {
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, io.Discard))
	config := clientv3.Config{TLS: c.tls, Logger: zap.NewNop()}
	if c.tls != nil && c.tls.ServerName != "" { // gRPC goes by this, and not by the TLS configuration.
		config.DialOptions = []grpc.DialOption{grpc.WithAuthority(c.tls.ServerName)}
	}
	for _, u := range c.endpoints {
		config.Endpoints = append(config.Endpoints, u.Host)
	}
	servers := strings.Join(config.Endpoints, ",")
	client, err := clientv3.New(config)
	if err != nil {
		return nil, err
	}
	// etcd's client waits for a connection and never says why there is none, so first
	// make a call that fails fast.
	err = reach(ctx, servers, func() error {
		conn := client.ActiveConnection()
		_, err := etcdserverpb.NewMaintenanceClient(conn).Status(ctx, &etcdserverpb.StatusRequest{}, grpc.WaitForReady(false))
		if code := status.Code(err); code != codes.Unavailable && code != codes.DeadlineExceeded && code != codes.Canceled {
			return nil // Any answer will do.
		}
		conn.ResetConnectBackoff()
		return errors.New(status.Convert(err).Message())
	})
	if config.Username, config.Password = c.at(c.endpoints[0]); err != nil || config.Username != "" {
		_ = client.Close()
	}
	if err == nil && config.Username != "" {
		err = reach(ctx, servers, func() (err error) {
			client, err = logIn(ctx, config)
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	return &etcdStore{etcdlock.New(client, etcdlock.WithTTL(c.timeout)), client, c.timeout}, nil
}

// logIn returns a client that has authenticated. ctx bounds only the wait.
func logIn(ctx context.Context, config clientv3.Config) (*clientv3.Client, error) {
	var cancel context.CancelFunc
	config.Context, cancel = context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	return clientv3.New(config)
}

func etcdDenied(err error) bool {
	return errors.Is(err, rpctypes.ErrAuthFailed) || errors.Is(err, rpctypes.ErrPermissionDenied) ||
		errors.Is(err, rpctypes.ErrUserEmpty) || errors.Is(err, rpctypes.ErrInvalidAuthToken)
}
