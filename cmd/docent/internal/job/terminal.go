//go:build unix

package job

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// A terminal is a descriptor of the controlling terminal. Without one it is -1, and
// nobody is in its foreground.
type terminal int

func openTerminal() terminal {
	fd, _ := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	return terminal(fd)
}

// foreground returns the process group that may read the terminal and gets its Ctrl-C.
func (t terminal) foreground() int {
	group, err := unix.IoctlGetInt(int(t), unix.TIOCGPGRP)
	if err != nil {
		return -1
	}
	return int(int32(group))
}

// give puts a group in the foreground. The caller must be there, or ignore SIGTTOU.
func (t terminal) give(group int) { _ = unix.IoctlSetPointerInt(int(t), unix.TIOCSPGRP, group) }

// reclaim gives the terminal to owner if job has it, or a group that is no more. It
// reports whether that was so. From then on the caller ignores SIGTTOU.
func (t terminal) reclaim(job, owner int) bool {
	group := t.foreground()
	if group <= 0 || group != job && !groupGone(group) {
		return false
	}
	signal.Ignore(syscall.SIGTTOU)
	t.give(owner)
	return true
}

func groupGone(group int) bool { return errors.Is(syscall.Kill(-group, 0), syscall.ESRCH) }

// InForeground reports whether f is this process's terminal, and the process is in its foreground.
func InForeground(f *os.File) bool { return terminal(f.Fd()).foreground() == syscall.Getpgrp() }

// interactive reports whether a job should have the terminal from its start. In a
// pipeline, or started with & by a script, docent shares its place in the foreground
// with others. The job then gets the terminal only once it reaches for it.
func interactive() bool {
	for _, f := range []*os.File{os.Stdout, os.Stderr} {
		if info, err := f.Stat(); err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0 {
			return false
		}
	}
	return terminal(0).foreground() == syscall.Getpgrp()
}

// resumable reports whether a shell could continue this process. None stands above the
// group of a session's leader, as under `ssh -t`, and the kernel ignores Ctrl-Z there.
func resumable() bool {
	session, _ := unix.Getsid(0)
	return session != syscall.Getpgrp()
}
