//go:build unix

package main

import (
	"errors"
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/testkit"
)

// TestMain makes the test binary serve as docent too, so the race detector covers the
// command and its watchdog.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "docent" {
		main()
	}
	// The tests mostly wait for timeouts to pass.
	if err := flag.Set("test.parallel", "8"); err != nil {
		log.Fatal(err)
	}
	testkit.Main(m)
}

// environment returns one in which docent is on the PATH, and uses server.
func environment(t testing.TB, server string) (env []string, docent string) {
	self, err := os.Executable()
	require.NoError(t, err)
	docent = filepath.Join(t.TempDir(), "docent")
	require.NoError(t, os.Symlink(self, docent))
	return []string{
		"PATH=" + filepath.Dir(docent) + ":" + os.Getenv("PATH"),
		"DOCENT_SERVER=" + server, "DOCENT_CONNECT_TIMEOUT=" + testkit.Patience.String(),
		"GORACE=atexit_sleep_ms=0 halt_on_error=1", "GOCOVERDIR=" + t.TempDir(),
	}, docent
}

// A host is a directory in which a test runs docent, and from which it observes the job.
type host struct {
	t           *testing.T
	dir, docent string
	env         []string
	// pulse is the reading end of a FIFO that a job's processes keep open. Unlike a pid it
	// covers them all, and takes no zombie for alive.
	pulse int
}

// Jobs are shell scripts made of these.
const (
	prologue = "exec 9>pulse; "
	// stubborn starts a grandchild that ignores TERM, and creates "ready" once it does.
	stubborn = `sh -c 'trap "" TERM; : >ready; exec sleep 600' & `
	idle     = ": >ready; while :; do sleep 0.1; done"
)

func newHost(t *testing.T, server string) *host {
	h := &host{t: t, dir: t.TempDir()}
	h.env, h.docent = environment(t, server)
	fifo := filepath.Join(h.dir, "pulse")
	require.NoError(t, syscall.Mkfifo(fifo, 0o600))
	var err error
	h.pulse, err = syscall.Open(fifo, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = syscall.Close(h.pulse) })
	return h
}

func (h *host) jobAlive() bool {
	_, err := syscall.Read(h.pulse, make([]byte, 1))
	return errors.Is(err, syscall.EAGAIN)
}

func (h *host) has(name string) bool {
	_, err := os.Stat(filepath.Join(h.dir, name))
	return err == nil
}

func (h *host) await(name string) {
	h.t.Helper()
	testkit.Until(h.t, name+" exists", func() bool { return h.has(name) })
}

func (h *host) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(h.dir, name))
	return strings.TrimSpace(string(content))
}

func (h *host) touch(name string) {
	require.NoError(h.t, os.WriteFile(filepath.Join(h.dir, name), nil, 0o600))
}

// A process is docent, running.
type process struct {
	*exec.Cmd
	t      *testing.T
	output string // the file that has both streams
	exited chan struct{}
}

// start runs docent in a session of its own, away from any terminal.
func (h *host) start(args ...string) *process {
	cmd := exec.Command(h.docent, args...)
	output, err := os.CreateTemp(h.dir, "output")
	require.NoError(h.t, err)
	defer output.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = output, output, &syscall.SysProcAttr{Setsid: true}
	p := h.launch(cmd)
	p.output = output.Name()
	return p
}

func (h *host) launch(cmd *exec.Cmd) *process {
	cmd.Dir, cmd.Env = h.dir, h.env
	require.NoError(h.t, cmd.Start())
	p := &process{Cmd: cmd, t: h.t, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait()
	}()
	h.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-p.exited
	})
	return p
}

// job starts a shell script under docent, and waits until it is ready.
func (h *host) job(script string, args ...string) *process {
	h.t.Helper()
	p := h.start(slices.Concat(args, []string{"--", "sh", "-c", prologue + script})...)
	testkit.Until(h.t, "the job is ready", func() bool { return h.has("ready") || p.done() })
	require.True(h.t, h.has("ready"), p.said())
	return p
}

func (p *process) done() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *process) said() string {
	content, _ := os.ReadFile(p.output)
	return string(content)
}

func (p *process) signal(sig syscall.Signal) { require.NoError(p.t, p.Process.Signal(sig)) }

// exits waits for docent, checks its status, and returns what it printed.
func (p *process) exits(status int) string {
	p.t.Helper()
	testkit.Receive(p.t, p.exited)
	require.Equal(p.t, status, p.ProcessState.ExitCode(), "%v: %s", p.Args[1:], p.said())
	return p.said()
}
