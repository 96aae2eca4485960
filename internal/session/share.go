package session

import (
	"crypto/subtle"
	"slices"
)

// This file has what another client library needs to know in order to share a session.

// Broken returns a channel that is closed when the present connection has failed, which is before
// its calls fail and its watches are dropped. The error says why there is no connection now.
func (s *Session) Broken() (<-chan struct{}, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.usable(); err != nil {
		return nil, err
	}
	return s.link.failed, nil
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
