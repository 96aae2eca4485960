// Package survey finds the locks in a ZooKeeper tree, whoever made them, and shows who
// holds them and who waits.
package survey

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/line"
	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

// UnknownKind is the Kind of a Lock whose nodes have unfamiliar names. They may be no lock at all.
const UnknownKind = "unknown"

// A Lock is a lock, semaphore or election that has at least one contender.
type Lock struct {
	Path string `json:"path"`
	Kind string `json:"kind"`
	// Limit is a semaphore's, if its nodes say.
	Limit   int         `json:"limit,omitempty"`
	Holders []Contender `json:"holders"`
	Waiters []Contender `json:"waiters"`
}

// A Contender is a holder or a waiter.
type Contender struct {
	Host string `json:"host,omitempty"`
	PID  int    `json:"pid,omitempty"`
	// Data is its node's, unless Host, PID or Revoked say it all.
	Data string `json:"data,omitempty"`
	// Client is the library whose names its node has.
	Client  string    `json:"client"`
	Mode    string    `json:"mode,omitempty"`
	Permits int       `json:"permits,omitempty"`
	Token   int64     `json:"token,omitempty"`
	Since   time.Time `json:"since"`
	Revoked bool      `json:"revoked,omitempty"`
	// Nodes are the paths of all its znodes.
	Nodes []string `json:"nodes"`
}

// inFlight bounds the requests that one survey has under way.
const inFlight = 64

// Under returns the locks at root and below it, in order of path, and the paths that it
// may not read. Not being allowed to read root itself is an error.
func Under(ctx context.Context, c *framework.Client, root string) (locks []Lock, denied []string, err error) {
	var mu sync.Mutex
	for level := []string{root}; len(level) > 0; {
		var next []string
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(inFlight)
		for _, path := range level {
			group.Go(func() error {
				lock, rest, err := visit(ctx, c, path, path == root)
				mu.Lock()
				defer mu.Unlock()
				if errors.Is(err, zk.ErrNoAuth) && path != root {
					denied = append(denied, path)
					return nil
				}
				if lock != nil {
					locks = append(locks, *lock)
				}
				next = append(next, rest...)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, nil, err
		}
		level = next
	}
	slices.SortFunc(locks, func(a, b Lock) int { return cmp.Compare(a.Path, b.Path) })
	slices.Sort(denied)
	return locks, denied, nil
}

// At returns the lock at path, or nil if nobody holds or waits there.
func At(ctx context.Context, c *framework.Client, path string) (*Lock, error) {
	lock, _, err := visit(ctx, c, path, true)
	return lock, err
}

// visit returns the lock at path, if any, and the paths of the children that are no part
// of it. asked says that the user named this very path.
func visit(ctx context.Context, c *framework.Client, path string, asked bool) (lock *Lock, rest []string, err error) {
	if asked {
		path = cmp.Or(strings.TrimRight(path, "/"), "/")
		if err := c.Sync(ctx, path); session.IgnoreMissing(err) != nil {
			return nil, nil, err
		}
	}
	children, _, err := c.Children(ctx, path)
	if err != nil {
		return nil, nil, session.IgnoreMissing(err)
	}
	lock = &Lock{Path: path, Holders: []Contender{}, Waiters: []Contender{}}
	if slices.Contains(children, permitsDir) {
		err = lock.readSemaphore(ctx, c)
	}
	if err == nil && lock.Kind == "" {
		err = lock.readKazooSemaphore(ctx, c, children)
	}
	if err == nil && lock.Kind == "" && slices.ContainsFunc(children, numbered) {
		err = lock.readLine(ctx, c, asked)
	}
	if err != nil {
		return nil, nil, err
	}
	own := map[string]bool{"/zookeeper": true}
	for _, contender := range slices.Concat(lock.Holders, lock.Waiters) {
		for _, node := range contender.Nodes {
			own[node] = true
		}
	}
	if lock.Kind == semaphoreKind {
		own[proto.Join(path, permitsDir)], own[proto.Join(path, gateDir)] = true, true
	}
	for _, name := range children {
		if child := proto.Join(path, name); !own[child] && !strings.HasSuffix(name, kazooGate) {
			rest = append(rest, child)
		}
	}
	if len(lock.Holders)+len(lock.Waiters) == 0 {
		lock = nil
	}
	return lock, rest, nil
}

func numbered(name string) bool { return len(name)-len(strings.TrimRight(name, "0123456789")) >= 10 }

func members(ctx context.Context, c *framework.Client, dir string) ([]line.Member, error) {
	return line.New(c, dir+"/", "", line.Options{}).Members(ctx, 0) // The slash allows a name that ends in a space.
}

// readLine reads a mutex, read-write lock or election. Ephemeral sequential nodes of no
// known kind are as likely to be a registry, so they count only where the user asked.
func (l *Lock) readLine(ctx context.Context, c *framework.Client, asked bool) error {
	all, err := members(ctx, c, l.Path)
	for _, m := range all {
		switch m.Kind {
		case contender.Reader, contender.Writer, contender.KazooReader:
			l.Kind = "rwlock"
		case contender.Latch:
			l.Kind = "election"
		case contender.Permit:
			l.Kind = semaphoreKind
		case contender.Mutex, contender.GoLock, contender.KazooLock:
			l.Kind = cmp.Or(l.Kind, "mutex")
		}
	}
	if l.Kind == "" && !asked {
		return err
	}
	l.Kind = cmp.Or(l.Kind, UnknownKind)
	for _, m := range all {
		l.add(l.Path, m)
	}
	return err
}

// add appends a member whose nodes are in dir.
func (l *Lock) add(dir string, m line.Member) {
	c := Contender{Client: client(m), Permits: m.Permits, Token: m.Token, Since: m.Since, Revoked: m.Revoked}
	c.identify(m.Data)
	for _, name := range m.Nodes {
		c.Nodes = append(c.Nodes, proto.Join(dir, name))
	}
	slices.Sort(c.Nodes)
	// The node that the holder watches for a revocation comes first.
	first := slices.Index(c.Nodes, proto.Join(dir, m.Node))
	c.Nodes[0], c.Nodes[first] = c.Nodes[first], c.Nodes[0]
	if l.Kind == "rwlock" {
		if c.Mode = "write"; m.Shared {
			c.Mode = "read"
		}
	}
	if m.Holding {
		l.Holders = append(l.Holders, c)
	} else {
		l.Waiters = append(l.Waiters, c)
	}
}

func client(m line.Member) string {
	switch {
	case m.Docent:
		return "docent"
	case m.Kind == contender.KazooLock, m.Kind == contender.KazooReader:
		return "kazoo"
	case m.Kind == contender.GoLock:
		return "zk.Lock"
	case m.Kind == contender.Unknown:
		return "unknown"
	}
	return "curator"
}

// identify reads Docent's "host=H pid=N" and Curator's IP address.
func (c *Contender) identify(data []byte) {
	rest, named := bytes.CutPrefix(data, []byte("host="))
	host, number, _ := strings.Cut(string(rest), " pid=")
	if pid, err := strconv.Atoi(number); named && err == nil && pid > 0 {
		c.Host, c.PID = host, pid
	} else if _, err := netip.ParseAddr(string(data)); err == nil {
		c.Host = string(data)
	} else {
		c.Data = string(data)
	}
}
