package session

import (
	"context"
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"net"
	"time"
)

// openConnection opens a connection to server, ready for ZooKeeper's handshake. It may take
// much longer than patience, which is when the dialer begins another attempt.
func (s *Session) openConnection(attempts context.Context, server string, patience time.Duration) (conn net.Conn, err error) {
	ctx, cancel := context.WithTimeout(attempts, max(longestPatience, patience))
	defer cancel()
	if s.config.Dial != nil {
		conn, err = s.config.Dial(ctx, "tcp", server)
	} else {
		conn, err = s.dialAny(ctx, attempts, server, patience)
	}
	if err != nil || s.config.TLS == nil {
		return conn, err
	}
	config := s.config.TLS
	if config.ServerName == "" {
		config = config.Clone()
		config.ServerName, _, _ = net.SplitHostPort(server)
	}
	secure := tls.Client(conn, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("TLS handshake: %w", err)
	}
	return secure, nil
}

// dialAny resolves server and tries its addresses in random order. In a fixed
// order, one that accepts connections but does not serve would hide the others.
func (s *Session) dialAny(ctx, attempts context.Context, server string, patience time.Duration) (conn net.Conn, err error) {
	host, port, err := net.SplitHostPort(server)
	if err != nil {
		return nil, err
	}
	addresses, err := s.resolve(attempts, host, patience/4)
	for _, i := range rand.Perm(len(addresses)) {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(addresses[i], port))
		if err == nil {
			break
		}
	}
	return conn, err
}

// resolve looks host up. If that fails or takes longer than wait, it returns the addresses that
// the session has had for host before. A slow look-up goes on, for the sake of the next attempt.
//
// Each session starts with none. An old address may lead to another ensemble by now. That would
// only turn this session away, but it would grant a new one.
func (s *Session) resolve(ctx context.Context, host string, wait time.Duration) ([]string, error) {
	s.mu.Lock()
	known := s.addresses[host]
	resuming := s.id != 0
	s.mu.Unlock()
	if known == nil || !resuming {
		return s.lookUp(ctx, host)
	}
	fresh := make(chan []string, 1)
	s.running.Go(func() {
		addresses, _ := s.lookUp(ctx, host)
		fresh <- addresses
	})
	select {
	case addresses := <-fresh:
		if addresses != nil {
			return addresses, nil
		}
	case <-time.After(wait):
	}
	return known, nil
}

// lookUpHost is replaced by tests.
var lookUpHost = func(ctx context.Context, host string) ([]string, error) {
	return net.DefaultResolver.LookupHost(ctx, host)
}

func (s *Session) lookUp(ctx context.Context, host string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, longestPatience)
	defer cancel()
	addresses, err := lookUpHost(ctx, host)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.addresses[host] = addresses
	return addresses, nil
}
