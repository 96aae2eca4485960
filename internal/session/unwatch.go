package session

import (
	"errors"
	"time"

	"github.com/docent-go/docent/internal/proto"
)

// A watch that nobody wants costs the server memory for as long as the connection lasts, so it
// is removed. That waits a moment, since the watch often fires or is wanted again by then.
//
// A removal must not take a newer watch with it. So it is decided while no call that sets a
// watch on the path is in flight, and goes in the session's own lane, ahead of all that wait.

const (
	removalDelay = 500 * time.Millisecond
	// mostRemovals bounds those in flight, and mostRemovalsIfBusy does so while others' calls are.
	mostRemovals       = 64
	mostRemovalsIfBusy = 4
)

// removals are the paths that may have unwanted watches.
type removals struct {
	queue    []removal
	inFlight int
}

type removal struct {
	path string
	due  time.Time
}

// unwanted returns the watches that can be removed from the server, in one request.
func (p *watchedPath) unwanted(path string) watchKinds {
	var wanted watchKinds
	for _, w := range p.watchers {
		wanted |= w.paths[path]
		if p.onServer&^wanted == 0 {
			return 0
		}
	}
	if p.onServer&treeWatch != 0 && wanted != 0 {
		// Servers disagree on how a recursive watch is removed by itself, and before 3.9 it would go with a data watch.
		return p.onServer &^ wanted & childWatch
	}
	return p.onServer &^ wanted
}

// reviewWatches follows a change that may have left a path with unwanted watches, or with none.
func (s *Session) reviewWatches(path string, p *watchedPath, now time.Time) {
	ws := &s.watches
	if p.inFlight > 0 || p.queued {
		return
	}
	switch {
	case len(p.watchers) == 0 && (p.onServer == 0 || s.cannotUnwatch):
		ws.setOnServer(p, 0)
		delete(ws.paths, path)
		if len(ws.paths) == 0 {
			ws.paths = nil // A map never shrinks.
		}
	case !s.cannotUnwatch && p.unwanted(path) != 0:
		p.queued = true
		ws.removals.queue = append(ws.removals.queue, removal{path, now.Add(removalDelay)})
		s.wakeKeeperBy(s.nextRemoval())
	}
}

// nextRemoval returns when the keeper has a removal to send, or the zero time. While some are
// in flight, their replies send the next.
func (s *Session) nextRemoval() time.Time {
	r := &s.watches.removals
	if len(r.queue) == 0 || r.inFlight > 0 || !s.life.Online() {
		return time.Time{}
	}
	return r.queue[0].due
}

// removeWatches sends the removals that are due.
func (s *Session) removeWatches(now time.Time) {
	r := &s.watches.removals
	most := mostRemovals
	if s.flow.urgent.calls+s.flow.ordinary.calls > 0 {
		most = mostRemovalsIfBusy
	}
	for s.life.Online() && r.inFlight < most && len(r.queue) > 0 && !now.Before(r.queue[0].due) {
		path := r.queue[0].path
		r.queue = r.queue[1:]
		p := s.watches.paths[path]
		p.queued = false
		if kinds := p.unwanted(path); kinds != 0 && p.inFlight == 0 && !s.cannotUnwatch {
			s.sendRemoval(path, p, kinds)
		}
		s.reviewWatches(path, p, now)
	}
	if len(r.queue) == 0 {
		r.queue = nil
	}
}

func (s *Session) sendRemoval(path string, p *watchedPath, kinds watchKinds) {
	ws := &s.watches
	op := proto.Op{Kind: proto.RemoveWatches, Path: path, Flags: proto.AllWatches}
	switch kinds {
	case dataWatch:
		op.Flags = proto.DataWatches
	case childWatch:
		op.Flags = proto.ChildWatches
	}
	ws.setOnServer(p, p.onServer&^kinds)
	ws.removals.inFlight++
	l := s.link
	s.sendOwn(&Call{Op: op}, func(r *Reply) {
		if l != s.link || s.cause != nil { // The registry has been cleared.
			return
		}
		now := time.Now()
		ws.removals.inFlight--
		s.cannotUnwatch = s.cannotUnwatch || errors.Is(r.Err, errors.ErrUnsupported)
		s.removeWatches(now)
		s.wakeKeeperBy(s.nextRemoval())
	})
}
