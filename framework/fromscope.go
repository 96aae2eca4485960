package framework

import "github.com/docent-go/docent/internal/session"

// FromScope wraps a scope.
func FromScope(s *session.Scope) *Client { return newClient(s) }
