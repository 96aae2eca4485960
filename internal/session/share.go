package session

import (
	"context"
	"crypto/subtle"
	"slices"
)

// This file has what another client library needs to know in order to share a session.

// AwaitConnection is Await, and also returns a channel that is closed when that connection has
// failed, which is before its calls fail and its watches are dropped.
func (s *Session) AwaitConnection(ctx context.Context) (broken <-chan struct{}, err error) {
	for {
		if err := s.Await(ctx); err != nil {
			return nil, err
		}
		s.mu.Lock()
		l := s.link
		changed := s.changed
		s.mu.Unlock()
		if l == nil {
			continue
		}
		select {
		case <-l.failed: // The session has yet to notice.
		default:
			return l.failed, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// MayOwn reports whether an ephemeral node that a call has created is still on the session's
// budget. If not, the node is gone.
func (s *Session) MayOwn(path string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, counted := s.budget.nodes[path]
	return counted
}

// Presents reports whether the pool presents the credential on every connection.
func (p *Pool) Presents(c Credential) bool {
	return slices.ContainsFunc(p.config.Credentials, func(own Credential) bool {
		return own.Scheme == c.Scheme && subtle.ConstantTimeCompare(own.Secret, c.Secret) == 1
	})
}
