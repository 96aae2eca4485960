package peer

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// A Peer is a running program. It is safe for concurrent use.
type Peer struct {
	cmd   *exec.Cmd
	stdin io.Writer
	turn  sync.Mutex // held by Ask, from its question to the answer

	lines  chan string
	stop   func() // kills the child and drops its unread output
	exited chan struct{}
	err    error // why there are no more lines; set before exited is closed
}

// Start runs the program with args. The child does not outlive the calling process.
func (program Program) Start(args ...string) (*Peer, error) {
	ctx, stop := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, program[0], slices.Concat(program[1:], args)...)
	cmd.SysProcAttr = dieWithParent()
	p := &Peer{cmd: cmd, lines: make(chan string), stop: stop, exited: make(chan struct{})}

	started := make(chan error)
	go p.run(ctx, started)
	if err := <-started; err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Peer) run(ctx context.Context, started chan<- error) {
	defer close(p.exited)
	// To Linux the parent is the thread that forked, so it has to last.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	var stderr strings.Builder
	p.cmd.Stderr = &stderr
	stdout, err := p.cmd.StdoutPipe()
	if err == nil {
		p.stdin, err = p.cmd.StdinPipe()
	}
	if err == nil {
		err = p.cmd.Start()
	}
	started <- err
	if err != nil {
		return
	}

	for reader := bufio.NewReader(stdout); ; {
		line, err := reader.ReadString('\n')
		if err != nil {
			break
		}
		select {
		case p.lines <- strings.TrimSuffix(line, "\n"):
		case <-ctx.Done():
		}
	}
	_ = p.cmd.Wait() // the state below says it all
	p.err = fmt.Errorf("%w from %s (%v)\n%s", io.EOF, p.cmd.Args[0], p.cmd.ProcessState, &stderr)
}

// Send writes one line to the peer.
func (p *Peer) Send(line string) error {
	_, err := io.WriteString(p.stdin, line+"\n")
	return err
}

// Receive returns the peer's next line. Once the peer has exited and every line has been
// received, the error matches [io.EOF] and quotes the exit status and standard error.
func (p *Peer) Receive(ctx context.Context) (string, error) {
	select {
	case line := <-p.lines:
		return line, nil
	case <-p.exited:
		return "", p.err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

// Ask sends a line and returns the next one. Concurrent calls take turns. If ctx ends
// first the peer is killed, since its late answer would be taken for that of the next call.
func (p *Peer) Ask(ctx context.Context, line string) (string, error) {
	p.turn.Lock()
	defer p.turn.Unlock()
	_ = p.Send(line) // fails only if the peer is gone, which Receive explains better
	reply, err := p.Receive(ctx)
	if err != nil {
		p.Close()
		return "", fmt.Errorf("%s: %w", line, err)
	}
	return reply, nil
}

// Process returns the child, for signals and for its id.
func (p *Peer) Process() *os.Process { return p.cmd.Process }

// Close kills the peer, as in a crash, and waits until it is gone. Its ZooKeeper sessions
// are left to expire. Closing again does nothing.
func (p *Peer) Close() {
	p.stop()
	<-p.exited
}
