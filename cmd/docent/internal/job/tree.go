//go:build unix

package job

import (
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// A tree is a job's processes: its process group and, on Linux, the descendants that
// have left that group, as timeout(1) and interactive shells do.
type tree struct {
	group int
	// everything includes descendants in sessions of their own. When a command ends by
	// itself those are daemons that it meant to leave behind.
	everything bool
	// spared is a group of descendants that are not the job's: docent may have inherited
	// children from the shell that it replaced.
	spared int
	// dissolved is set once the group was seen empty. Its number may then be used again.
	dissolved bool
}

type process struct{ pid, parent, group, session int }

func (t *tree) signalGroup(sig syscall.Signal) {
	if !t.dissolved {
		_ = syscall.Kill(-t.group, sig)
	}
}

func (t *tree) signal(signals ...syscall.Signal) {
	for _, sig := range signals {
		t.signalGroup(sig)
	}
	for _, p := range t.strays() {
		for _, sig := range signals {
			_ = syscall.Kill(p.pid, sig)
		}
	}
}

func (t *tree) strays() []process {
	session, _ := unix.Getsid(0)
	return slices.DeleteFunc(descendants(), func(p process) bool {
		return p.group == t.group || p.group == t.spared || p.session != session && !t.everything
	})
}

// gone reports whether the job has no process left. A listing can miss a process that
// is forking, so having no children is the only proof when it has to be everything.
func (t *tree) gone(childless bool) bool {
	t.dissolved = t.dissolved || groupGone(t.group)
	return t.dissolved && (childless || !t.everything && len(t.strays()) == 0)
}
