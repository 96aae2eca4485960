package line

import (
	"context"
	"math"
	"time"

	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/lease"
)

// A Member is a participant and what its name shows.
type Member struct {
	lease.Participant
	Kind contender.Kind
	// Docent is set if Docent made the node.
	Docent bool
	// Limit is the semaphore limit in its name, or 0.
	Limit int
	// Nodes are the names of all its nodes.
	Nodes []string
}

// Members lists the line in order, as the leader has it. limit is for permits that
// name none; if it is 0 too, they all count as holding.
func (l *Line) Members(ctx context.Context, limit int) (members []Member, err error) {
	if limit == 0 {
		limit = math.MaxInt
	}
	err = l.retry(ctx, "list", func(s *session.Session) (err error) {
		listing := l.listSynced(ctx, s)
		if listing.Err != nil {
			return session.IgnoreMissing(listing.Err)
		}
		members, err = l.describe(ctx, s, listing.Children, limit)
		return err
	})
	return members, err
}

// Participants is Members as users see them.
func (l *Line) Participants(ctx context.Context, limit int) ([]lease.Participant, error) {
	members, err := l.Members(ctx, limit)
	var all []lease.Participant
	for _, m := range members {
		all = append(all, m.Participant)
	}
	return all, err
}

func (l *Line) retry(ctx context.Context, op string, attempt func(*session.Session) error) error {
	if l.invalid != nil {
		return l.Error(op, l.invalid)
	}
	return l.Error(op, l.scope.Retry(ctx, op, l.path, attempt))
}

func (l *Line) listSynced(ctx context.Context, s *session.Session) *session.Reply {
	return s.Do(ctx,
		&session.Call{Op: proto.Op{Kind: proto.Sync, Path: l.dir}},
		&session.Call{Op: proto.Op{Kind: proto.Children, Path: l.dir}})[1]
}

// describe reads the contenders among children, and leaves out those that have gone meanwhile.
func (l *Line) describe(ctx context.Context, s *session.Session, children []string, limit int) ([]Member, error) {
	line := contender.List(children)
	calls := make([]*session.Call, len(line))
	for i, c := range line {
		calls[i] = &session.Call{Op: proto.Op{Kind: proto.Get, Path: proto.Join(l.dir, c.Name)}}
	}
	nodes := map[string][]string{}
	for _, name := range children {
		if id, docent := proto.Protection(name); docent {
			nodes[id] = append(nodes[id], name)
		}
	}
	var members []Member
	var ahead contender.Tally
	for i, r := range s.Do(ctx, calls...) {
		c := &line[i]
		if err := session.IgnoreMissing(r.Err); err != nil {
			return nil, err
		}
		if r.Err != nil || r.Stat.EphemeralOwner == 0 && c.Kind == contender.Unknown {
			continue
		}
		m := Member{Kind: c.Kind, Docent: c.Docent(), Limit: c.Limit, Nodes: nodes[c.ID]}
		m.Participant = participant(c, r, ahead.Admits(c, limit))
		if m.Nodes == nil {
			m.Nodes = []string{c.Name}
		}
		members = append(members, m)
		ahead.Add(c)
	}
	return members, nil
}

// participant describes a contender, given the reading of its first node.
func participant(c *contender.Contender, r *session.Reply, holding bool) lease.Participant {
	p := lease.Participant{Node: c.Name, Holding: holding, Shared: c.Kind.Shared(), Since: time.UnixMilli(r.Stat.Ctime)}
	p.Revoked = string(r.Data) == contender.Revocation
	if !p.Revoked {
		p.Data = r.Data
	}
	if c.Kind == contender.Permit {
		p.Permits = c.Permits
	}
	if c.Exclusive() {
		p.Token = r.Stat.Czxid
	}
	return p
}

// Revoke asks every holder to let go, in Curator's way. limit is as for Members.
func (l *Line) Revoke(ctx context.Context, limit int) error {
	members, err := l.Members(ctx, limit)
	if err != nil {
		return err
	}
	return l.retry(ctx, "revoke", func(s *session.Session) error {
		for _, m := range members {
			if !m.Holding {
				continue
			}
			op := proto.Op{Kind: proto.Set, Path: proto.Join(l.dir, m.Node), Data: []byte(contender.Revocation), Version: proto.AnyVersion}
			if err := session.IgnoreMissing(s.Do(ctx, session.Atomic(op))[0].Err); err != nil {
				return err
			}
		}
		return nil
	})
}
