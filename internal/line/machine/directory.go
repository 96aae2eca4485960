package machine

import "github.com/docent-go/docent/internal/wire"

// A directoryAttempt is the creates of a directory and its ancestors, sent right before a ticket's own.
type directoryAttempt struct {
	// err says why the directory is still missing, once they have been answered.
	err error
}

// createDirectory sends the creates of the ticket's directory, if that is known or likely
// to be missing. Otherwise it returns nil.
func (t *Ticket) createDirectory() *directoryAttempt {
	m := t.machine()
	dir := t.view.dir
	// With a lock for each key, one directory after another is missing under the same parent.
	likely := m.uses(GuessDirectory) && m.parentOfLastNewDir == wire.Parent(dir) && t.view.tickets.len == 1
	if !t.needsDirectory && !likely {
		return nil
	}
	guess := !t.needsDirectory
	creates := t.owner.Directories()
	if guess {
		creates = creates[max(len(creates)-1, 0):]
	}
	attempt := &directoryAttempt{}
	for _, create := range creates {
		path := create.Path
		m.sendRequest(Request{Call: wire.Atomic(create), Purpose: CreateDirectory, Owner: t.owner, handle: func(r *wire.Reply) {
			if !guess { // After a guess that fails, the next attempt finds the cause.
				attempt.err = wire.DirectoryError(attempt.err, path, r.Err)
			}
			if path == dir {
				m.noteDirectory(dir, r.Err == nil)
			}
		}})
	}
	return attempt
}

// noteMissingDirectory records that a listing has found no directory. A ticket whose create
// went unanswered need not send another to learn that, and perhaps lose that reply too.
func (v *view) noteMissingDirectory() {
	for t := range v.tickets.all {
		t.needsDirectory = t.needsDirectory || t.nodeState == createUnanswered
	}
}

// noteDirectory records whether a lock's directory was new.
func (m *Machine) noteDirectory(dir string, wasNew bool) {
	parent := wire.Parent(dir)
	if wasNew {
		m.parentOfLastNewDir = parent
	} else if m.parentOfLastNewDir == parent {
		m.parentOfLastNewDir = ""
	}
}
