// Package discovery is a registry in which the instances of services announce themselves
// and are found. It shares a path, and its JSON, with Curator's service discovery.
//
// Finding instances needs the right to read the registry's directories and nodes.
// Registering also needs the rights to create and delete in the service's directory, to
// write the instance's node, and to create any parents that are missing.
package discovery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/recipes/internal/presence"
)

// ErrNoInstance means that there is no such instance, or none that can be picked.
var ErrNoInstance = errors.New("no instance")

// A Registry holds services by name, each a directory with a node for every instance.
type Registry struct {
	client *framework.Client
	path   string
}

// New returns the registry at path. It does no I/O; a bad path fails the first call.
func New(c *framework.Client, path string) *Registry { return &Registry{c, path} }

func (r *Registry) scope() *session.Scope { return session.ScopeOf(r.client) }

func (r *Registry) fail(op string, err error) error {
	return &framework.Error{Op: op, Path: r.path, Err: err}
}

// directory returns a service's path and its clean name. As in Curator, a name with
// slashes is a deeper directory.
func (r *Registry) directory(name string) (dir, clean string, err error) {
	if dir, err = proto.CleanPath(r.path); err != nil {
		return "", "", err
	}
	levels := strings.Split(strings.Trim(strings.TrimSpace(name), "/"), "/")
	for i := range levels {
		if levels[i], err = presence.Name("service's name", levels[i]); err != nil {
			return "", "", err
		}
	}
	clean = strings.Join(levels, "/")
	return proto.Join(dir, clean), clean, nil
}

func (r *Registry) instancePath(name, id string) (string, error) {
	dir, _, err := r.directory(name)
	if err == nil {
		id, err = presence.Name("instance's id", id)
	}
	return proto.Join(dir, id), err
}

// Names returns the sorted names of the services. A name lingers for a while after its
// last instance has gone.
func (r *Registry) Names(ctx context.Context) ([]string, error) {
	names, _, err := r.client.Children(ctx, r.path)
	slices.Sort(names)
	return names, session.IgnoreMissing(err)
}

// Instances asks the server for a service's instances, and returns them in the order of
// their nodes' names. A node that is not an instance, or that the client may not read, is
// logged and left out. To ask often, use [Registry.Watch].
func (r *Registry) Instances(ctx context.Context, name string) (instances []Instance, err error) {
	dir, _, err := r.directory(name)
	if err == nil {
		dir, err = r.scope().Resolve(dir)
	}
	if err == nil {
		err = r.scope().Retry(ctx, "find instances", r.path, func(s *session.Session) error {
			instances, err = r.readAll(ctx, s, dir)
			return err
		})
	}
	if err != nil {
		return nil, r.fail("find instances", err)
	}
	return instances, nil
}

func (r *Registry) readAll(ctx context.Context, s *session.Session, dir string) (instances []Instance, err error) {
	// batch bounds the reads that the client's other requests may have to wait behind.
	const batch = 256
	listing := s.Ask(ctx, proto.Children, dir)
	slices.Sort(listing.Children)
	for names := range slices.Chunk(session.WithoutPin(listing.Children), batch) {
		calls := make([]*session.Call, len(names))
		for i, name := range names {
			calls[i] = &session.Call{Op: proto.Op{Kind: proto.Get, Path: proto.Join(dir, name)}}
		}
		for i, reply := range s.Do(ctx, calls...) {
			data, err := reply.Data, reply.Err
			var in Instance
			switch {
			case errors.Is(err, zk.ErrNoNode):
				continue
			case err == nil:
				if data, err = r.scope().Decode(data); err == nil {
					in, err = decode(data)
				}
			case !errors.Is(err, zk.ErrNoAuth):
				return nil, err
			}
			if err == nil {
				instances = append(instances, in)
			} else {
				r.leftOut(r.scope().Relative(calls[i].Path), err)
			}
		}
	}
	return instances, session.IgnoreMissing(listing.Err)
}

// Instance asks the server for one instance, or fails with [ErrNoInstance]. For a
// [DynamicSequential] one, id is the name of its node.
func (r *Registry) Instance(ctx context.Context, name, id string) (Instance, error) {
	path, err := r.instancePath(name, id)
	if err != nil {
		return Instance{}, r.fail("find instance", err)
	}
	data, _, err := r.client.Get(ctx, path)
	var in Instance
	if err == nil {
		in, err = decode(data)
	} else if errors.Is(err, zk.ErrNoNode) {
		err = fmt.Errorf("%w: %w", ErrNoInstance, zk.ErrNoNode)
	} else {
		return Instance{}, err
	}
	if err != nil {
		return Instance{}, &framework.Error{Op: "find instance", Path: path, Err: err}
	}
	return in, nil
}

// Remove deletes an instance if it exists. It is for a [Static] or [Permanent] one whose
// process is gone; a live [Registration] would put it back.
func (r *Registry) Remove(ctx context.Context, name, id string) error {
	path, err := r.instancePath(name, id)
	if err != nil {
		return r.fail("remove instance", err)
	}
	return r.client.Delete(ctx, path, framework.Idempotent())
}

func decode(data []byte) (in Instance, err error) {
	if err := json.Unmarshal(data, &in); err != nil {
		return Instance{}, fmt.Errorf("the node is not an instance: %w", err)
	}
	if in.ID == "" && in.Address == "" {
		return Instance{}, errors.New("the node is not an instance: it has no id and no address")
	}
	return in, nil
}

func (r *Registry) leftOut(path string, why error) {
	r.scope().Pool().Log().Warn("service discovery leaves out a node", "path", path, "error", why)
}
