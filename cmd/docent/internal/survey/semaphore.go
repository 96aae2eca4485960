package survey

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/line"
	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/lease"
)

const (
	semaphoreKind = "semaphore"
	// Curator's semaphore has its permits in one child, and its waiters on a mutex in another.
	permitsDir, gateDir = "leases", "locks"
	// kazoo's has that mutex in a sibling with this suffix.
	kazooGate = "-__lock__"
)

func (l *Lock) readSemaphore(ctx context.Context, c *framework.Client) error {
	permitsPath, gatePath := proto.Join(l.Path, permitsDir), proto.Join(l.Path, gateDir)
	permits, err := members(ctx, c, permitsPath)
	if err != nil || !slices.ContainsFunc(permits, func(m line.Member) bool { return m.Kind == contender.Permit }) {
		return err
	}
	queue, err := members(ctx, c, gatePath)
	if err != nil {
		return err
	}
	l.Kind = semaphoreKind
	// Curator writes no limit. But its first waiter keeps the gate, and has made the latest of its permits.
	if len(queue) > 0 && !queue[0].Docent {
		for i, m := range slices.Backward(permits) {
			if !m.Docent {
				permits[i].Holding = false
				break
			}
		}
	}
	for _, m := range permits {
		if m.Limit != 0 && (l.Limit == 0 || m.Limit < l.Limit) {
			l.Limit = m.Limit
		}
		l.add(permitsPath, m)
	}
	l.addQueue(gatePath, queue[min(1, len(queue)):])
	return nil
}

// readKazooSemaphore reads a node that holds its limit, and whose children are
// ephemeral and named by 32 hex digits.
func (l *Lock) readKazooSemaphore(ctx context.Context, c *framework.Client, children []string) error {
	if len(children) == 0 || slices.ContainsFunc(children, func(name string) bool {
		return len(name) != 32 || strings.Trim(name, "0123456789abcdef") != ""
	}) {
		return nil
	}
	data, _, err := c.Get(ctx, l.Path)
	limit, _ := strconv.Atoi(string(data))
	if limit <= 0 {
		return session.IgnoreMissing(err)
	}
	l.Kind, l.Limit = semaphoreKind, limit
	for _, name := range children {
		data, stat, err := c.Get(ctx, proto.Join(l.Path, name))
		if session.IgnoreMissing(err) != nil {
			return err
		}
		if err == nil && stat.EphemeralOwner != 0 {
			l.add(l.Path, line.Member{Kind: contender.KazooLock, Nodes: []string{name}, Participant: lease.Participant{
				Node: name, Data: data, Holding: true, Permits: 1, Since: time.UnixMilli(stat.Ctime),
			}})
		}
	}
	slices.SortFunc(l.Holders, func(a, b Contender) int { return a.Since.Compare(b.Since) })
	queue, err := members(ctx, c, l.Path+kazooGate)
	l.addQueue(l.Path+kazooGate, queue)
	return err
}

// addQueue adds those at a semaphore's gate. Whatever their place there, they wait for a permit.
func (l *Lock) addQueue(dir string, queue []line.Member) {
	for _, m := range queue {
		m.Holding, m.Token = false, 0
		l.add(dir, m)
	}
}
