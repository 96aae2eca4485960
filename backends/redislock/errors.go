package redislock

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// An evictionError is the refusal of a server that could evict a held lock.
type evictionError struct{ server, policy string }

func (e evictionError) Error() string {
	return fmt.Sprintf("%s has maxmemory-policy %s, which can evict a lock while it is held; set it to noeviction", e.server, e.policy)
}

// passing lists the replies of a server that may serve the same request later.
var passing = []string{
	"LOADING", "BUSY ", "READONLY", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN", "NOREPLICAS", "MISCONF", "OOM",
	"max number of clients",
}

// transient reports whether err is an outage rather than a refusal.
func transient(err error) bool {
	if err == nil || errors.Is(err, redis.ErrClosed) || errors.Is(err, errSkipped) {
		return false
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return false
	}
	if _, ok := errors.AsType[evictionError](err); ok {
		return false
	}
	if _, ok := errors.AsType[redis.Error](err); ok {
		// A script that meets a cluster that is down gets an error with no code of its own.
		return strings.Contains(err.Error(), "while the cluster is down") ||
			slices.ContainsFunc(passing, func(code string) bool { return hasCode(err, code) })
	}
	return true
}

// hasCode reports whether err is a reply with that code. Before version 7, Redis wraps
// the error of a command in a script, as in "ERR Error running script (...): -OOM ...".
func hasCode(err error, code string) bool {
	return redis.HasErrorPrefix(err, code) ||
		redis.HasErrorPrefix(err, "Error running script") && strings.Contains(err.Error(), ": -"+code)
}

// explain adds the remedy to a refusal whose own text does not give it.
func (c *contender) explain(err error) error {
	switch {
	case hasCode(err, "MOVED "), hasCode(err, "ASK "):
		return fmt.Errorf("%w: the server is one node of a cluster, which needs a cluster client", err)
	case hasCode(err, "NOPERM") && strings.Contains(err.Error(), " key"):
		needed := fmt.Sprintf("%q and %q", c.name, c.keyPrefix(c.name)+"*")
		if slices.Contains(c.keys, tokenKey) {
			needed += fmt.Sprintf(", and %q for fencing", tokenKey)
		}
		return fmt.Errorf("%w: the user's ACL must allow the keys %s", err, needed)
	}
	return err
}
