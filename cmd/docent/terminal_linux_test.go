package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/mutex"
)

const ctrlC, ctrlZ = "\x03", "\x1a"

// A console is a program on a pseudo-terminal, where $P is a path of the test's own.
type console struct {
	*host
	*process
	t        *testing.T
	path     string
	keyboard *os.File

	mu     sync.Mutex
	screen []byte
	seen   int
}

func newConsole(t *testing.T, program ...string) *console {
	t.Parallel()
	c := &console{host: newHost(t, testkit.Server(t).Addr()), t: t, path: testkit.Path()}
	c.env = append(c.env, "P="+c.path, "PS1=prompt> ", "TERM=xterm", "HISTFILE=")
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	require.NoError(t, err)
	require.NoError(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	require.NoError(t, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 200}))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	require.NoError(t, err)
	c.keyboard = os.NewFile(uintptr(fd), "ptmx")
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	defer tty.Close()

	cmd := exec.Command(program[0], program[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	c.process = c.launch(cmd)
	var reading sync.WaitGroup
	reading.Go(func() {
		for chunk, err := make([]byte, 4096), error(nil); err == nil; {
			var n int
			n, err = c.keyboard.Read(chunk)
			c.mu.Lock()
			c.screen = append(c.screen, chunk[:n]...)
			c.mu.Unlock()
		}
	})
	t.Cleanup(func() {
		_ = c.keyboard.Close()
		reading.Wait()
		if t.Failed() {
			t.Logf("the screen: %q", c.screen)
		}
	})
	return c
}

// newShell returns an interactive shell that has been given a command line.
func newShell(t *testing.T, line string) *console {
	c := newConsole(t, "bash", "--norc", "--noediting", "-i")
	c.enter(line)
	return c
}

func (c *console) press(keys string) {
	_, err := c.keyboard.WriteString(keys)
	require.NoError(c.t, err)
}

func (c *console) enter(line string) {
	c.t.Helper()
	c.expect("prompt> ")
	c.press(line + "\n")
	c.expect(line) // Its echo.
}

// expect waits for text that comes after all that was expected before.
func (c *console) expect(text string) {
	c.t.Helper()
	testkit.Until(c.t, "the screen shows "+text, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		i := bytes.Index(c.screen[c.seen:], []byte(text))
		if i >= 0 {
			c.seen += i + len(text)
		}
		return i >= 0
	})
}

func (c *console) status(want int) {
	c.t.Helper()
	c.enter("echo status $?.")
	c.expect(fmt.Sprintf("status %d.", want))
}

// asking is a job that reads a line from the terminal.
const asking = `sh -c 'exec 9>pulse; echo asking; read a </dev/tty; echo "got $a"'`

func TestJobReadsTheTerminal(t *testing.T) {
	t.Parallel()
	for name, line := range map[string]string{
		"alone":             "docent lock $P -- " + asking,
		"in a pipeline":     "docent lock $P -- " + asking + " | cat",
		"in a substitution": "echo $(docent lock $P -- " + asking + ")",
		"nested":            "docent lock $P -- docent lock $P/inner -- " + asking + " | cat",
	} {
		t.Run(name, func(t *testing.T) {
			c := newShell(t, line)
			c.press("hello\n")
			c.expect("got hello")
			c.status(0)
		})
	}
}

func TestJobIsInTheForegroundAndItsCallerGetsTheTerminalBack(t *testing.T) {
	c := newShell(t, `sh -c 'docent lock $P -- awk "{ print \"foreground\", \$5 == \$8 }" /proc/self/stat; read a; echo "got $a"'`)
	c.expect("foreground 1")
	c.press("hello\n")
	c.expect("got hello")
}

func TestCtrlCEndsTheJobAndTheLoopAroundIt(t *testing.T) {
	t.Parallel()
	const loop = `for i in 1 2; do docent lock $P -- sh -c "echo round \$0; exec sleep 600" $i`
	for name, line := range map[string]string{
		"typed":         loop + "; done",
		"in a script":   "bash -c '" + loop + "; done'",
		"in a pipeline": "bash -c '" + loop + " | cat; done'",
	} {
		t.Run(name, func(t *testing.T) {
			c := newShell(t, line)
			c.expect("round 1")
			c.press(ctrlC)
			c.status(130)
			_, err := mutex.New(testkit.Client(t), c.path).TryLock(testkit.Context(t))
			assert.NoError(t, err)
		})
	}
}

func TestCtrlZSuspendsAndFgResumes(t *testing.T) {
	t.Parallel()
	for name, line := range map[string]string{
		"typed":       "docent lock $P -- " + asking,
		"in a script": `bash -c 'docent lock $P -- "$@"; true' - ` + asking,
	} {
		t.Run(name, func(t *testing.T) {
			c := newShell(t, line)
			c.expect("asking")
			c.press(ctrlZ)
			c.expect("the lock is not being renewed")
			c.expect("Stopped")
			c.enter("fg")
			c.press("hello\n")
			c.expect("got hello")
			c.status(0)
		})
	}
}

func TestCtrlZReachesAJobInAPipeline(t *testing.T) {
	c := newShell(t, `docent lock $P -- sh -c 'echo $$ >pid; echo begun; exec sleep 600' | cat`)
	c.expect("begun")
	c.press(ctrlZ)
	c.expect("Stopped")
	stopped := func() bool {
		stat, err := os.ReadFile("/proc/" + c.read("pid") + "/stat")
		require.NoError(t, err)
		return bytes.Contains(stat, []byte(") T "))
	}
	assert.True(t, stopped())
	c.enter("fg")
	testkit.Until(t, "the job runs again", func() bool { return !stopped() })
	c.press(ctrlC)
	c.status(130)
}

func TestJobSuspendedPastItsLockNeverRunsAgain(t *testing.T) {
	c := newShell(t, "docent lock "+short+` $P -- sh -c 'trap "" TERM; exec 9>pulse; echo begun; read a'`)
	c.expect("begun")
	overlap := rival(c.host, c.path)
	c.press(ctrlZ)
	assert.False(t, overlap.Must(t))
	c.enter("fg")
	c.expect("lock lost")
	c.status(exitLost)
}

func TestBackgroundJobWaitsForTheTerminal(t *testing.T) {
	c := newShell(t, "set -b; docent lock $P -- "+asking+" &")
	c.expect("Stopped")
	c.press("fg\nhello\n")
	c.expect("got hello")
	c.status(0)
}

func TestBackgroundJobThatWaitsForTheTerminalCanBeKilled(t *testing.T) {
	c := newShell(t, "set -b; docent lock $P -- "+asking+" &")
	c.expect("Stopped")
	c.press("kill %1\n")
	c.expect("Exit 143")
}

func TestJobThatCanNeverHaveTheTerminalIsEnded(t *testing.T) {
	c := newShell(t, "(until [ -e go ]; do sleep 0.05; done && docent lock $P -- "+asking+" &)")
	c.expect("prompt> ")
	c.touch("go")
	c.expect("stopped the job: it needs the terminal")
	assert.False(t, c.jobAlive())
}

func TestCtrlZIsIgnoredWhereNoShellCouldResume(t *testing.T) {
	c := newConsole(t, "sh", "-c", "exec docent lock $P -- "+asking)
	c.expect("asking")
	c.press(ctrlZ)
	c.press("hello\n")
	c.expect("got hello")
	c.exits(0)
}

func TestKilledJobLeavesTheTerminalUsable(t *testing.T) {
	c := newShell(t, `docent lock $P -- sh -c 'stty -echo; kill -9 $$'; stty -a | grep -o -- '-*echo '| sed 's/.*/[&]/'`)
	c.expect("[echo ]")
}

func TestWaitShowsPlaceAndHolderUntilCtrlC(t *testing.T) {
	c := newConsole(t, "bash", "--norc", "--noediting", "-i")
	client := testkit.Client(t)
	_, err := mutex.New(client, c.path, mutex.WithData([]byte("host=db1\x1b[2J pid=42"))).Lock(t.Context())
	require.NoError(t, err)
	c.enter("docent lock $P -- true")
	c.expect("waiting for " + c.path + `: 1 of 1 in line, held by db1\x1b[2J (pid 42)`)
	c.press(ctrlC)
	c.expect(eraseLine)
	c.status(130)
	testkit.Children(t, client, c.path, 1)

	c.enter("docent status --watch $P")
	c.expect("holding")
	require.NoError(t, client.Close())
	c.expect("No holders or waiters")
	c.press(ctrlC)
	c.status(130)
}
