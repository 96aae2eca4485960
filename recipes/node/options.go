package node

import (
	"fmt"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/internal/presence"
)

// An Option configures a [Node].
type Option func(*options)

type options struct {
	persistent, expiring  bool
	sequential, protected bool
	adoptEdits, noParents bool
	ttl                   time.Duration
	touch                 string
	acl                   []framework.ACL
}

// WithPersistence keeps an ordinary node, which outlives its session and goes only on
// [Node.Close]. An ordinary node that is already at the path is taken over.
func WithPersistence() Option { return func(o *options) { o.persistent = true } }

// WithTTL keeps a node that outlives its session and even [Node.Close]: the server deletes
// it once nobody has kept it for ttl. So a process can restart without its node going away.
// As in Curator, what is rewritten meanwhile is a child of the node, so that those who
// watch the node itself are not woken. The server must have extendedTypesEnabled.
func WithTTL(ttl time.Duration) Option { return func(o *options) { o.expiring, o.ttl = true, ttl } }

// WithTouchName names the child of [WithTTL]. The default is Curator's, "touch".
func WithTouchName(name string) Option { return func(o *options) { o.touch = name } }

// WithSequence appends the directory's next number to the node's name, a new one each
// time that it is made. Unless the node is ephemeral, this needs [WithProtection].
func WithSequence() Option { return func(o *options) { o.sequential = true } }

// WithProtection puts a unique prefix, "_c_<uuid>-", before the node's name.
func WithProtection() Option { return func(o *options) { o.protected = true } }

// WithOutsideEdits remembers what others write to the node, such as an operator's
// change, and makes the node again with that. By default their writes stand only until then.
func WithOutsideEdits() Option { return func(o *options) { o.adoptEdits = true } }

// WithoutParents creates no parents. [Start] then fails with zk.ErrNoNode if the directory
// is missing, and a node whose directory is deleted stays away until that returns.
func WithoutParents() Option { return func(o *options) { o.noParents = true } }

// WithACL gives the node, and parents created for it, this ACL in place of the client's.
func WithACL(acl ...framework.ACL) Option {
	acl = slices.Clone(acl)
	return func(o *options) { o.acl = acl }
}

func configure(opts []Option) (o options, err error) {
	o.touch = "touch"
	for _, opt := range opts {
		opt(&o)
	}
	switch {
	case o.persistent && o.expiring:
		return o, fmt.Errorf("%w: WithPersistence cannot go with WithTTL", zk.ErrBadArguments)
	case o.expiring && o.ttl < time.Millisecond:
		return o, fmt.Errorf("%w: TTL %v is under a millisecond", zk.ErrBadArguments, o.ttl)
	case o.sequential && !o.ephemeral() && !o.protected:
		return o, fmt.Errorf("%w: a sequential node that is not ephemeral needs WithProtection", zk.ErrBadArguments)
	}
	o.touch, err = presence.Name("touch name", o.touch)
	return o, err
}

func (o *options) ephemeral() bool { return !o.persistent && !o.expiring }

// mode returns the options of a create that the node and its touch child share.
func (o *options) mode() (opts []framework.WriteOption) {
	if o.expiring {
		opts = append(opts, framework.TTL(o.ttl))
	} else if o.ephemeral() {
		opts = append(opts, framework.Ephemeral())
	}
	if len(o.acl) > 0 {
		opts = append(opts, framework.NodeACL(o.acl...))
	}
	return opts
}
