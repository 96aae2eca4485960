package session

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/retry"
)

// A Scope is a pool as one view of a client sees it.
type Scope struct {
	pool   *Pool
	chroot string
	prefix string // the chroot and then the namespace
	acl    func(path string) []zk.ACL
	policy retry.Policy

	compressed bool
	containers string // see WithContainers
}

// NewScope returns the scope below chroot. acl, which may be nil, is given paths
// without the chroot.
func NewScope(pool *Pool, chroot string, acl func(string) []zk.ACL, policy retry.Policy) *Scope {
	return &Scope{pool: pool, chroot: chroot, prefix: chroot, acl: acl, policy: policy}
}

// A Holder is embedded in framework.Client. It adds nothing to that type's public methods.
type Holder struct{ held *Scope }

// NewHolder returns the holder of sc.
func NewHolder(sc *Scope) Holder { return Holder{sc} }

func (h Holder) scope() *Scope { return h.held }

// ScopeOf returns the scope of a *framework.Client, or nil for a nil one. It is the only way below
// the framework, for the line and the cache, which need replies and events in wire order.
func ScopeOf[C interface{ scope() *Scope }](client *C) *Scope {
	if client == nil {
		return nil
	}
	return (*client).scope()
}

// Pool returns the scope's pool.
func (sc *Scope) Pool() *Pool { return sc.pool }

// Sub returns the scope below path.
func (sc *Scope) Sub(path string) (*Scope, error) {
	full, err := sc.Resolve(path)
	if err != nil {
		return nil, err
	}
	sub := *sc
	sub.prefix = strings.TrimSuffix(full, "/")
	return &sub, nil
}

// Resolve checks a user's path and returns the server's.
func (sc *Scope) Resolve(path string) (string, error) {
	if sc == nil {
		return "", fmt.Errorf("%w: the client is nil", zk.ErrBadArguments)
	}
	path, err := proto.CleanPath(path)
	if err != nil {
		return "", err
	}
	if path == "/" && sc.prefix != "" {
		return sc.prefix, nil
	}
	return sc.prefix + path, nil
}

// ResolveShared is Resolve for a recipe's path, on which processes have to agree.
func (sc *Scope) ResolveShared(path string) (string, error) {
	if err := proto.CheckShared(path); err != nil {
		return "", err
	}
	return sc.Resolve(path)
}

// Relative is the inverse of Resolve.
func (sc *Scope) Relative(full string) string { return below(sc.prefix, full) }

func below(prefix, full string) string {
	if len(full) <= len(prefix) {
		return "/"
	}
	return full[len(prefix):]
}

var openACL = zk.WorldACL(zk.PermAll)

// ACL returns the ACL for a new node: explicit if it has entries, else the client's.
func (sc *Scope) ACL(full string, explicit []zk.ACL) []zk.ACL {
	if len(explicit) > 0 {
		return explicit
	}
	if sc.acl != nil {
		if acl := sc.acl(below(sc.chroot, full)); len(acl) > 0 {
			return acl
		}
	}
	return openACL
}

// Retry runs attempt on the current session, once that is connected, and again
// after each broken connection as far as the policy allows. It never moves on to
// another session. An attempt waits up to the session timeout for its connection.
func (sc *Scope) Retry(ctx context.Context, name, path string, attempt func(*Session) error) error {
	s, err := sc.pool.Session()
	if err != nil {
		return err
	}
	var last error
	return retry.Do(ctx, sc.policy, func(ctx context.Context) error {
		if last != nil {
			sc.pool.Observe(Observation{Kind: Retried, Name: name, Path: path, Err: last})
		}
		if last = s.awaitBriefly(ctx); last == nil {
			last = attempt(s)
		}
		if Transient(last) {
			return last
		}
		return retry.Permanent(last)
	})
}

func (s *Session) awaitBriefly(ctx context.Context) error {
	if s.unusable() == nil {
		return nil
	}
	brief, cancel := context.WithTimeout(ctx, s.Timeout())
	defer cancel()
	if err := s.Await(brief); err == nil || ctx.Err() != nil {
		return err
	}
	return s.unusable()
}

func (s *Session) unusable() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.usable()
}
