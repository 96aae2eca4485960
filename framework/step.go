package framework

import (
	"slices"
	"strings"

	"github.com/docent-go/docent/internal/proto"
)

// A step is one checked operation of a write, with the server's path.
type step struct {
	proto.Op
	flags flags
	acl   []ACL // as the caller gave it, for parents

	implied bool // the caller did not ask for it, and gets no result
}

// newStep copies data, because a cancelled write may be encoded after its caller has returned.
func (c *Client) newStep(kind proto.Kind, path string, data []byte, opts []WriteOption, allowed flags) (step, error) {
	o, err := readOptions(opts, allowed)
	if err != nil {
		return step{}, err
	}
	full, err := c.scope().Resolve(path)
	if err != nil {
		return step{}, err
	}
	if kind == proto.Create || kind == proto.Set {
		if data, err = c.scope().Encode(data); err != nil {
			return step{}, err
		}
	}
	st := step{Op: proto.Op{Kind: kind, Path: full, Data: data, Version: o.version}, flags: o.flags, acl: o.acl}
	if kind != proto.Create {
		return st, nil
	}
	if o.flags.has(sequential) && strings.HasSuffix(path, "/") {
		st.Path = proto.Join(full, "") // The number alone is the name.
	}
	st.ACL, st.Flags, st.TTL = c.scope().ACL(st.Path, o.acl), o.flags.mode(), o.ttl
	if o.flags.has(protected) {
		dir, name := proto.Split(st.Path)
		st.Path = proto.Join(dir, proto.NewProtection()+name)
	}
	return st, nil
}

func (st *step) dir() string {
	dir, _ := proto.Split(st.Path)
	return dir
}

// findProtected returns the path of a protected step's node among its directory's children.
func (st *step) findProtected(children []string) (string, bool) {
	dir, name := proto.Split(st.Path)
	i := slices.IndexFunc(children, func(child string) bool { return strings.HasPrefix(child, name) })
	if i < 0 {
		return "", false
	}
	return proto.Join(dir, children[i]), true
}

// createsOrdinary reports whether the step creates a node that is meant to stay.
func (st *step) createsOrdinary() bool {
	return st.Kind == proto.Create && !st.flags.has(ephemeral|container|expiring)
}

// knownByOwner reports whether the step creates a node that can be recognised by its session alone.
func (st *step) knownByOwner() bool {
	return st.Kind == proto.Create && st.flags&(ephemeral|sequential|protected) == ephemeral
}
