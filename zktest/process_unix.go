//go:build unix

package zktest

import (
	"os"
	"syscall"
)

var stopSignal os.Signal = syscall.SIGTERM

func (p *process) Pause() error {
	if err := p.child.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	return awaitStopped(p.child)
}

func (p *process) Resume() error { return p.child.Signal(syscall.SIGCONT) }
