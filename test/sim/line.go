package main

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/zkmodel"
)

// A line is the truth about one directory: its ephemeral nodes as the leader has committed them,
// and those who wait or hold there. The judges know nothing of it from Docent but the ids in the names.
type line struct {
	world *world
	dir   string
	lock  *lock
	// rival is the other line of a path that has both locks and permits.
	rival *line

	nodes []*node // by number
	// attempts are those that have not left.
	attempts  []*attempt
	lastToken int64
	// unreadable counts the withdrawals of the right to list the directory that may still have effects.
	unreadable int
}

type node struct {
	name    string
	id      string
	number  int
	czxid   int64
	attempt *attempt
	// reader means that its name is that of a read lock.
	reader bool
	// twin means that it is there only for kazoo to see.
	twin bool
	// written means that its data has changed, which has woken whoever watched it.
	written bool
	// unreadable counts the withdrawals of the right to read it.
	unreadable int
	debt       debt
}

// orphan reports whether the node is from a create that its attempt has replaced by another.
func (n *node) orphan() bool { return n.id != n.attempt.id }

// abandoned reports whether nobody waits or holds by the node.
func (n *node) abandoned() bool { return n.orphan() || n.attempt.state == left }

func (w *world) lineOf(dir string, of *lock) *line {
	if l := w.lineAt[dir]; l != nil {
		return l
	}
	l := &line{world: w, dir: dir, lock: of}
	w.lines = append(w.lines, l)
	w.lineAt[dir] = l
	if of.recipe == lockAndSemaphore && dir == of.path {
		l.rival = w.lineOf(of.permitsDir(), of)
	} else if of.recipe == lockAndSemaphore && dir == of.permitsDir() {
		l.rival = w.lineOf(of.path, of)
	}
	return l
}

// committed follows the committed tree.
func (w *world) committed(txn *zkmodel.Txn) {
	s := w.sessions[txn.Session]
	if s != nil && (txn.Kind == zkmodel.SessionExpiry || txn.Kind == zkmodel.SessionClosed) {
		w.note("servers", "end session", s.label(), "of", s.name)
		w.judgeSessionEnd(s)
		s.updateCalm()
	}
	var changed []*line
	for i := range txn.Changes {
		change := &txn.Changes[i]
		w.note("servers", changeVerbs[change.Kind], change.Path)
		dir, name := proto.Split(change.Path)
		l := w.lineAt[dir]
		if l != nil && l.apply(txn, change, name) && !slices.Contains(changed, l) {
			changed = append(changed, l)
		}
	}
	for _, l := range changed {
		l.review()
		if l.rival != nil {
			l.rival.review()
		}
	}
	if s != nil && len(changed) > 0 {
		w.judgeBudget(s)
	}
}

var changeVerbs = [...]string{zkmodel.Created: "create", zkmodel.Deleted: "delete", zkmodel.Written: "write", zkmodel.ACLSet: "set the ACL of"}

// apply makes a change to one of the directory's children, and reports whether that is a contender's node.
func (l *line) apply(txn *zkmodel.Txn, change *zkmodel.Change, name string) bool {
	if change.Kind == zkmodel.Created && change.Owner != 0 {
		l.add(name, txn.Zxid)
		return true
	}
	i := slices.IndexFunc(l.nodes, func(n *node) bool { return n.name == name })
	if i < 0 || change.Kind == zkmodel.ACLSet {
		return false
	}
	n := l.nodes[i]
	if n.unreadable > 0 && !n.orphan() {
		n.attempt.missedEvent = true
	}
	if change.Kind == zkmodel.Deleted {
		l.remove(i, txn)
	} else {
		n.write(change.Data)
	}
	return true
}

func (n *node) write(data []byte) {
	n.written = true
	// A revocation of a write node is lost with that node in a downgrade.
	if string(data) == contender.Revocation && !n.abandoned() && n.reader == n.attempt.reads() {
		n.attempt.revoked = true
	}
}

func (l *line) add(name string, zxid int64) {
	w := l.world
	n := &node{name: name, id: idIn(name), czxid: zxid}
	n.number, _ = strconv.Atoi(name[len(name)-10:])
	n.reader = strings.Contains(name, "__READ__") || strings.Contains(name, "__rlock__")
	n.twin = strings.Contains(name, "lock__")
	n.attempt = w.attempts[n.id]
	n.debt.creditor = name
	if a := n.attempt; a.docent() && a.state == waiting && !n.orphan() && a.firstNode() < 0 {
		a.takePlace()
	}
	l.nodes = append(l.nodes, n)
	slices.SortStableFunc(l.nodes, func(a, b *node) int { return cmp.Compare(a.number, b.number) })
	w.nodes++
	if n.orphan() {
		w.counts["creates that landed late"]++
	}
}

func (l *line) remove(i int, txn *zkmodel.Txn) {
	w := l.world
	n := l.nodes[i]
	a := n.attempt
	if a.docent() && !n.orphan() {
		// Only the clients' own sessions are among w.sessions.
		a.robbed = a.robbed || w.sessions[txn.Session] == nil
		a.judgeDeletion(n)
	}
	w.owe(&n.debt, nothing, 0)
	l.nodes = slices.Delete(l.nodes, i, i+1)
	w.nodes--
	if l.rival != nil {
		l.allowForRivalCheck()
	}
}

// idIn returns the part of a node's name that tells its attempt.
func idIn(name string) string {
	if id, _ := proto.Protection(name); id != "" {
		return id
	}
	return name[:len(name)-10]
}

// firstNode returns the index of the attempt's first node, or -1.
func (a *attempt) firstNode() int {
	return slices.IndexFunc(a.line.nodes, func(n *node) bool { return n.id == a.id })
}
