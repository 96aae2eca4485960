package session

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
)

const (
	// smallestBatch is how many directories are read at once, unless the tidier is far
	// behind. The client's other requests wait behind them.
	smallestBatch = 128
	// deletesPerRequest is how many deletes share a transaction.
	deletesPerRequest = 64
)

// A candidate is a directory as it was remembered when a pass began to read it.
type candidate struct {
	*madeDir
	czxid, lostAfter int64
}

// current reports whether the directory has not been created again since. The caller
// holds the tidier's mutex.
func (c candidate) current() bool {
	return c.czxid == c.madeDir.czxid && c.lostAfter == c.madeDir.lostAfter
}

// untouched reports whether a node is the one that the pool made, as it made it.
//
// After an unanswered create, any newer node counts, or a broken connection would leave
// directories behind. That can take an empty node which another client made just then, so
// a barrier's node is never empty.
func (c candidate) untouched(stat *zk.Stat) bool {
	ours := stat.Czxid == c.czxid || c.lostAfter != 0 && stat.Czxid > c.lostAfter
	return ours && Unwritten(stat) && stat.Aversion == 0
}

// remove makes one pass over leaves and those of their ancestors that hold nothing else of
// ours. Only with hurry does it remove containers that the server will. It stops at the first failure of the connection.
func (t *tidier) remove(ctx context.Context, s *Session, leaves []*madeDir, hurry bool) error {
	t.removing.Lock()
	defer t.removing.Unlock()
	// Batches grow with the backlog, so that the tidier keeps up with any number of goroutines.
	for batch := range slices.Chunk(leaves, max(smallestBatch, len(leaves)/8)) {
		refused, err := t.removeBatch(ctx, s, t.withAncestors(batch), hurry, deletesPerRequest)
		if err == nil && len(refused) > 0 {
			// One refusal fails a whole transaction, so its directories each get one of their own.
			_, err = t.removeBatch(ctx, s, refused, hurry, 1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// withAncestors returns leaves and each ancestor whose remembered children are all among
// the result, children first.
func (t *tidier) withAncestors(leaves []*madeDir) []candidate {
	t.mu.Lock()
	defer t.mu.Unlock()
	dirs := slices.Clone(leaves)
	candidates := make([]candidate, 0, len(dirs))
	included := map[*madeDir]int{}
	for i := 0; i < len(dirs); i++ {
		d := dirs[i]
		if d.user != nil || t.dirs[d.path] != d {
			continue
		}
		candidates = append(candidates, candidate{d, d.czxid, d.lostAfter})
		if d.parent == nil {
			continue
		}
		included[d.parent]++
		if included[d.parent] == d.parent.children {
			dirs = append(dirs, d.parent)
		}
	}
	return candidates
}

// removeBatch reads the candidates, and deletes those that can go in transactions of up to
// size. It returns those whose transaction the server refused.
func (t *tidier) removeBatch(ctx context.Context, s *Session, candidates []candidate, hurry bool, size int) ([]candidate, error) {
	// A delete checks only the version, so the read has to tell the rest, and be recent.
	reads := []*Call{{Op: proto.Op{Kind: proto.Sync, Path: "/"}}}
	for _, c := range candidates {
		reads = append(reads, &Call{Op: proto.Op{Kind: proto.Exists, Path: c.path}})
	}
	replies := s.Do(ctx, reads...)
	// Replies come in order, so if the last was answered, all were.
	if last := replies[len(replies)-1]; !answered(last) {
		return nil, last.Err
	}

	groups := slices.Collect(slices.Chunk(t.judge(candidates, replies[1:], hurry), size))
	deletes := make([]*Call, len(groups))
	for i, group := range groups {
		ops := make([]proto.Op, len(group))
		for j, c := range group {
			ops[j] = proto.Op{Kind: proto.Delete, Path: c.path, Version: 0}
		}
		deletes[i] = Atomic(ops...)
	}
	replies = s.Do(ctx, deletes...)

	t.mu.Lock()
	defer t.mu.Unlock()
	var refused []candidate
	var failure error
	for i, r := range replies {
		switch {
		case r.Err == nil || size == 1 && errors.Is(r.Err, zk.ErrNoAuth):
			for _, c := range groups[i] {
				t.forgetIfCurrent(c)
			}
		case answered(r) || errors.Is(r.Err, ErrTooLarge):
			refused = append(refused, groups[i]...)
		default:
			failure = cmp.Or(failure, r.Err)
		}
	}
	return refused, failure
}

// answered reports whether a reply came from a server.
func answered(r *Reply) bool { return r.Err == nil || r.Zxid != 0 }

func (t *tidier) forgetIfCurrent(c candidate) {
	if c.current() {
		t.forget(c.madeDir)
	}
}

// judge returns the candidates to delete, in order, given a reading of each. It forgets
// those that are gone or no longer ours, and sets when the others are read again.
func (t *tidier) judge(candidates []candidate, readings []*Reply, hurry bool) []candidate {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	var doomed []candidate
	leaving := map[string]int32{} // by directory, its children among the doomed
	for i, c := range candidates {
		stat := readings[i].Stat
		if readings[i].Err != nil || !c.untouched(stat) {
			t.forgetIfCurrent(c)
			continue
		}
		c.due = now.Add(min(max(now.Sub(c.lastUsed)/2, shortestWait), longestWait))
		empty := stat.NumChildren == leaving[c.path]
		c.occupied = !empty && c.children == 0
		serversJob := c.container && stat.Cversion > 0
		switch {
		case c.user != nil:
		case empty && (!serversJob || hurry || stat.NumChildren > 0):
			doomed = append(doomed, c)
			leaving[proto.Parent(c.path)]++
		case serversJob && c.children == 0:
			t.leaveToServer(c.madeDir)
		}
	}
	return doomed
}
