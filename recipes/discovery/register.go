package discovery

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/recipes/internal/presence"
	"github.com/docent-go/docent/recipes/node"
)

// A Registration keeps one instance in the registry: it returns after a lost session or a
// deletion. An operator's edit of its node, such as disabling it, is kept when it returns.
type Registration struct {
	node     *node.Node
	original Instance
	updating chan struct{} // holds a value during an Update
}

// Register announces an instance, and returns once it can be found. It waits through any
// outage and, if another session has an instance with the same ID, until that one goes.
// ctx bounds only the wait.
//
// Only Name is required. ID defaults to a random UUID, Registered to now, and Address to
// the machine's first that is not loopback or link-local, with IPv4 preferred.
func (r *Registry) Register(ctx context.Context, in Instance) (*Registration, error) {
	dir, err := r.complete(&in)
	if err != nil {
		return nil, r.fail("register", err)
	}
	data, err := encode(in)
	if err != nil {
		return nil, r.fail("register", err)
	}
	opts := []node.Option{node.WithOutsideEdits()}
	if in.Type == DynamicSequential {
		opts = append(opts, node.WithSequence())
	} else if in.Type != Dynamic {
		opts = append(opts, node.WithPersistence())
	}
	n, err := node.Start(ctx, presence.InContainer(r.client, dir), proto.Join(dir, in.ID), data, opts...)
	if err != nil {
		return nil, err
	}
	return &Registration{n, in.clone(), make(chan struct{}, 1)}, nil
}

// complete fills in an instance's defaults, and returns its service's directory.
func (r *Registry) complete(in *Instance) (dir string, err error) {
	if dir, in.Name, err = r.directory(in.Name); err != nil {
		return "", err
	}
	if in.ID == "" {
		in.ID = proto.NewUUID()
	}
	if in.ID, err = presence.Name("instance's id", in.ID); err != nil {
		return "", err
	}
	if in.Type = Type(strings.ToUpper(strings.TrimSpace(string(in.Type)))); in.Type == "" {
		in.Type = Dynamic
	}
	if in.Registered.IsZero() {
		in.Registered = time.Now()
	}
	if strings.TrimSpace(in.Address) == "" {
		in.Address, err = localAddress()
	}
	return dir, err
}

func localAddress() (string, error) {
	addresses, err := net.InterfaceAddrs()
	var best net.IP
	for _, address := range addresses {
		if n, ok := address.(*net.IPNet); ok && n.IP.IsGlobalUnicast() && (best == nil || best.To4() == nil && n.IP.To4() != nil) {
			best = n.IP
		}
	}
	if best == nil {
		return "", errors.Join(errors.New("the instance needs an Address, since the machine has none that others can reach"), err)
	}
	return best.String(), nil
}

// encode checks an instance that is to be registered.
func encode(in Instance) (data []byte, err error) {
	in.Address = strings.TrimSpace(in.Address)
	if _, _, bad := net.SplitHostPort(in.Address); bad == nil || in.Address == "" {
		err = fmt.Errorf("the address %q must be a host alone; the port goes in Port", in.Address)
	} else {
		in.Address = strings.Trim(in.Address, "[]")
		data, err = in.MarshalJSON()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", zk.ErrBadArguments, err)
	}
	return data, nil
}

// Instance returns the instance as it is registered, with its defaults filled in.
func (reg *Registration) Instance() Instance {
	if in, err := decode(reg.node.Data()); err == nil {
		return in
	}
	return reg.original.clone() // Somebody has spoiled the node.
}

// Update calls change with the instance, and waits through any outage until the result is
// written. If ctx ends meanwhile, it is written later all the same. Name, ID and Type
// cannot change.
func (reg *Registration) Update(ctx context.Context, change func(*Instance)) error {
	fail := func(err error) error { return &framework.Error{Op: "update instance", Path: reg.node.Path(), Err: err} }
	select {
	case reg.updating <- struct{}{}:
		defer func() { <-reg.updating }()
	case <-ctx.Done():
		return fail(ctx.Err())
	}
	in, fixed := reg.Instance(), &reg.original
	in.Name, in.ID, in.Type = fixed.Name, fixed.ID, fixed.Type
	if change(&in); in.Name != fixed.Name || in.ID != fixed.ID || in.Type != fixed.Type {
		return fail(fmt.Errorf("%w: an instance's Name, ID and Type cannot change", zk.ErrBadArguments))
	}
	data, err := encode(in)
	if err != nil {
		return fail(err)
	}
	return reg.node.Set(ctx, data)
}

// Err returns nil while the instance is known to be registered, and otherwise why not, as
// [node.Node.Err] does.
func (reg *Registration) Err() error { return reg.node.Err() }

// Close removes the instance, as [node.Node.Close] does. To leave a [Static] or [Permanent]
// one behind, close only the client.
func (reg *Registration) Close() error { return reg.node.Close() }
