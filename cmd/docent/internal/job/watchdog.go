//go:build unix

package job

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

const (
	// linger is how long processes that outlive the command have to end by themselves.
	// Some are about to, such as a tee that logs its output.
	linger = time.Second
	// recheck is how often a job that is ending is looked at, and killed again.
	recheck = 10 * time.Millisecond
	never   = time.Duration(1<<63 - 1)
)

// notice is how long before the lease's deadline the job gets TERM.
func notice(timeout time.Duration) time.Duration { return timeout / 5 }

// lastMoment is how long before the deadline it gets KILL.
func lastMoment(timeout time.Duration) time.Duration { return timeout / 100 }

// serve is the life of a watchdog. owner is docent's process group.
func serve(fd, owner int) {
	runtime.LockOSThread() // The parent-death signal goes by the thread that forked.
	w := &watchdog{owner: owner, children: make(chan os.Signal, 1), terminal: openTerminal()}
	catch(make(chan os.Signal, 1)) // A service manager signals every process, and docent passes that on.
	signal.Notify(w.children, syscall.SIGCHLD)
	adoptOrphans()
	w.channel = newChannel(fd)
	words, ok := w.channel.readBrief()
	if !ok {
		return
	}
	_ = os.Setenv("DOCENT_PATH", words[0])
	w.file, w.args = words[1], words[2:]
	w.channel.listen()
	for m := range w.channel.in {
		if m.Kind == start { // Anything else was meant for a job that has ended.
			w.channel.send(w.run(m))
		}
	}
}

type watchdog struct {
	owner    int // docent's process group
	file     string
	args     []string
	channel  *channel
	children chan os.Signal
	terminal terminal
}

// A watch is the watchdog's side of one job. Its times are by clock.
type watch struct {
	*watchdog
	tree
	report   message
	timeout  time.Duration
	deadline time.Duration
	sweepAt  time.Duration // when what outlives the command gets TERM
	killAt   time.Duration // never, until TERM has been sent
	cut      bool          // the job is being ended because of its lease, or of docent's death
	// unanswered is set from reporting a suspension until docent next speaks. A stopped
	// docent reads nothing, and a write that blocked would disarm the watchdog.
	unanswered bool
}

// run runs one job and returns the last word on it.
func (w *watchdog) run(m message) message {
	if clock() >= m.Deadline-notice(m.Span) { // Docent was held up after the grant.
		return message{Kind: ended, Overdue: true}
	}
	survive(syscall.SIGTTIN, syscall.SIGTTOU) // The job must stop on these to be given the terminal.
	sys := &syscall.SysProcAttr{Setpgid: true, Foreground: m.Terminal && w.terminal.foreground() == w.owner, Ctty: int(w.terminal)}
	pid, untie, err := spawnTied(w.file, w.args, setenv("DOCENT_TOKEN", strconv.FormatInt(m.Value, 10)), sys)
	if err != nil {
		w.terminal.reclaim(0, w.owner)
		errno, _ := errors.AsType[syscall.Errno](err)
		return message{Kind: failed, Value: int64(errno)}
	}
	defer untie()
	w.channel.send(message{Kind: started, Value: int64(pid)})
	j := &watch{
		watchdog: w, tree: tree{group: pid}, report: message{Kind: ended},
		timeout: m.Span, deadline: m.Deadline, sweepAt: never, killAt: never,
	}
	j.guard()
	j.report.Terminal = w.terminal.reclaim(pid, w.owner)
	return j.report
}

// guard returns when the job has gone.
func (j *watch) guard() {
	orders := j.channel.in
	for {
		if childless := j.reap(); j.sweepAt != never && j.gone(childless) {
			return
		}
		select {
		case m, open := <-orders:
			if !open {
				// The lock outlives docent until the deadline, so there is time for TERM.
				orders, m = nil, message{Kind: stop, Span: notice(j.timeout)}
			}
			j.obey(m)
		case <-j.children:
		case <-time.After(j.enforce()):
		}
	}
}

func (j *watch) obey(m message) {
	j.unanswered = false
	switch m.Kind {
	case extend:
		j.deadline = m.Deadline
	case stop:
		j.cut, j.everything = true, true
		j.terminate(m.Span)
	case forward:
		sig := syscall.Signal(m.Value)
		j.everything = j.everything || quits(sig)
		j.signalGroup(sig)
	case resume:
		j.enforce()
		j.signalGroup(syscall.SIGCONT)
	}
}

// enforce sends whatever signal is due, and returns how soon to look again.
func (j *watch) enforce() time.Duration {
	now, termAt := clock(), j.deadline-notice(j.timeout)
	switch {
	case now >= termAt && !j.cut:
		j.report.Overdue, j.cut, j.everything = true, true, true
		j.terminate(notice(j.timeout))
	case now >= j.sweepAt && j.killAt == never:
		j.report.Stragglers = true
		j.terminate(notice(j.timeout))
	}
	switch {
	case now >= j.killAt:
		j.signal(syscall.SIGKILL)
		return recheck
	case j.killAt != never || j.sweepAt != never:
		return min(recheck, j.killAt-now)
	}
	return termAt - now
}

// terminate sends TERM, and sets KILL for when grace has passed or the deadline is upon
// us. There is no way back: a later renewal cannot undo the TERM.
func (j *watch) terminate(grace time.Duration) {
	first, now := j.killAt == never, clock()
	j.killAt = min(j.killAt, now+grace, j.deadline-lastMoment(j.timeout))
	if first && now < j.killAt {
		j.signal(syscall.SIGTERM, syscall.SIGCONT) // A stopped process cannot act on TERM.
	}
}

// reap collects the children that have ended or stopped, and reports whether none is left.
func (j *watch) reap() (childless bool) {
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WUNTRACED, nil); {
		case pid <= 0:
			return errors.Is(err, syscall.ECHILD)
		case pid != j.group || j.sweepAt != never:
		case !status.Stopped():
			j.report.Value, j.sweepAt = int64(status), clock()+linger
			j.everything = j.everything || status.Signaled()
		case j.killAt == never && !j.unanswered:
			j.unanswered = true
			sig := status.StopSignal()
			had := sig != syscall.SIGTTIN && sig != syscall.SIGTTOU && j.terminal.reclaim(j.group, j.owner)
			j.channel.send(message{Kind: suspended, Value: int64(sig), Terminal: had})
		}
	}
}
