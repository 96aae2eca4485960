//go:build unix

package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/zktest"
)

// short is the timeout of a test that waits for one to pass.
const short = "--session-timeout=8s"

// rival stands in line behind the host's job, and reports whether any of that job's
// processes was alive at the moment it was granted the lock.
func rival(h *host, path string) *testkit.Future[bool] {
	c := testkit.Client(h.t)
	overlap := testkit.Go(h.t, func(ctx context.Context) (bool, error) {
		_, err := mutex.New(c, path).Lock(ctx)
		return h.jobAlive(), err
	})
	testkit.Children(h.t, c, path, 2)
	require.True(h.t, h.jobAlive(), "the job must be seen while it runs")
	return overlap
}

// noteTerm makes a job record TERM and carry on.
const noteTerm = "trap ': >termed' TERM; echo $PPID >watchdog; " + stubborn + "while :; do sleep 0.1; done"

func (h *host) signalWatchdog(sig syscall.Signal) {
	pid, err := strconv.Atoi(h.read("watchdog"))
	require.NoError(h.t, err)
	require.NoError(h.t, syscall.Kill(pid, sig))
}

func TestJobIsGoneBeforeARivalStarts(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault     func(*host, *process, *zktest.Relay)
		status    int
		linuxOnly bool
		noTerm    bool
		prelude   string
	}{
		"cut off silently": {fault: func(_ *host, _ *process, r *zktest.Relay) { r.Silence(zktest.Both) }, status: exitLost},
		"docent stopped":   {fault: func(_ *host, p *process, _ *zktest.Relay) { p.signal(syscall.SIGSTOP) }, status: exitLost},
		"docent killed":    {fault: func(_ *host, p *process, _ *zktest.Relay) { p.signal(syscall.SIGKILL) }, status: -1},
		"docent's group killed": {fault: func(h *host, p *process, _ *zktest.Relay) {
			require.NoError(h.t, syscall.Kill(-p.Process.Pid, syscall.SIGKILL))
		}, status: -1},
		"watchdog stopped and cut off": {fault: func(h *host, _ *process, r *zktest.Relay) {
			h.signalWatchdog(syscall.SIGSTOP)
			r.Silence(zktest.Both)
		}, status: exitLost},
		"watchdog killed": {fault: func(h *host, _ *process, _ *zktest.Relay) {
			h.signalWatchdog(syscall.SIGKILL)
		}, status: exitFailure, noTerm: true},
		"watchdog killed with a process outside the group": {fault: func(h *host, _ *process, _ *zktest.Relay) {
			h.signalWatchdog(syscall.SIGKILL)
		}, status: exitFailure, noTerm: true, linuxOnly: true, prelude: "timeout 600 sh -c ': >strayed; sleep 600' & until [ -e strayed ]; do sleep 0.01; done; "},
		"both killed": {fault: func(h *host, p *process, _ *zktest.Relay) {
			p.signal(syscall.SIGSTOP) // So that neither can act on the other's death.
			h.signalWatchdog(syscall.SIGKILL)
			p.signal(syscall.SIGKILL)
		}, status: -1, noTerm: true, linuxOnly: true},
	} {
		if c.linuxOnly && runtime.GOOS != "linux" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			relay, path := zktest.NewRelay(t, testkit.Server(t).Addr()), testkit.Path()
			h := newHost(t, relay.Addr())
			p := h.job(c.prelude+noteTerm, "lock", short, path)
			overlap := rival(h, path)

			c.fault(h, p, relay)
			assert.False(t, overlap.Must(t), "the job outlived its lock")
			assert.Equal(t, !c.noTerm, h.has("termed"), "TERM comes before KILL")
			_ = p.Process.Signal(syscall.SIGCONT)
			p.exits(c.status)
		})
	}
}

func TestHealthyJobOutlastsItsTimeoutAndADroppedConnection(t *testing.T) {
	t.Parallel()
	relay := zktest.NewRelay(t, testkit.Server(t).Addr())
	p := newHost(t, relay.Addr()).job(": >ready; sleep 9", "lock", short, testkit.Path())
	relay.Reset()
	assert.Empty(t, p.exits(0))
}

func TestSignalsReachTheJobWhichKeepsTheLockUntilItEnds(t *testing.T) {
	t.Parallel()
	for name, sig := range map[string]syscall.Signal{
		"TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP, "QUIT": syscall.SIGQUIT, "USR1": syscall.SIGUSR1,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, path := newHost(t, testkit.Server(t).Addr()), testkit.Path()
			p := h.job("ulimit -c 0; trap ': >got; sleep 0.3; exit 7' "+name+"; "+idle, "lock", path)
			overlap := rival(h, path)
			p.signal(sig)
			assert.False(t, overlap.Must(t))
			assert.True(t, h.has("got"))
			p.exits(7)
		})
	}
}

func TestSignalEndsAWaitAndLeavesNoNode(t *testing.T) {
	t.Parallel()
	h, c, path := newHost(t, testkit.Server(t).Addr()), testkit.Client(t), testkit.Path()
	_, err := mutex.New(c, path).Lock(t.Context())
	require.NoError(t, err)
	p := h.start("lock", path, "--", "touch", "ran")
	testkit.Children(t, c, path, 2)
	p.signal(syscall.SIGTERM)
	p.exits(143)
	children, _, err := c.Children(t.Context(), path)
	require.NoError(t, err)
	assert.Len(t, children, 1)
	assert.False(t, h.has("ran"))
}

func TestProcessesThatOutliveTheCommandAreGoneBeforeTheRelease(t *testing.T) {
	t.Parallel()
	h, path := newHost(t, testkit.Server(t).Addr()), testkit.Path()
	p := h.job(stubborn+"until [ -e go ]; do sleep 0.05; done; exit 3", "lock", short, path)
	overlap := rival(h, path)
	h.touch("go")
	assert.False(t, overlap.Must(t))
	assert.Contains(t, p.exits(3), "ended the processes that sh left running")
}

func TestLossAfterTheFactEndsTheWholeTree(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"node deleted", "session expired"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			h, c, path := newHost(t, testkit.Server(t).Addr()), testkit.Client(t), testkit.Path()
			p := h.job("trap 'exit 0' TERM; "+stubborn+"wait", "lock", path)
			node := path + "/" + testkit.Children(t, c, path, 1)[0]
			if how == "node deleted" {
				require.NoError(t, c.Delete(t.Context(), node))
			} else {
				_, stat, err := c.Get(t.Context(), node)
				require.NoError(t, err)
				require.NoError(t, testkit.Server(t).Expire(stat.EphemeralOwner))
			}
			assert.Contains(t, p.exits(exitLost), "lock lost", "whatever the job's own status")
			assert.False(t, h.jobAlive())
		})
	}
}

func TestLossThatOnlyTheReleaseRevealsIsReported(t *testing.T) {
	t.Parallel()
	relay, c, path := zktest.NewRelay(t, testkit.Server(t).Addr()), testkit.Client(t), testkit.Path()
	releasing, proceed := relay.HoldRequest(func(r zktest.Request) bool {
		return r.Op == zktest.OpDelete || slices.Contains(r.Ops, zktest.OpDelete)
	})
	p := newHost(t, relay.Addr()).start("lock", "--session-timeout=60s", path, "true")
	testkit.Receive(t, releasing)
	require.NoError(t, c.Delete(t.Context(), path+"/"+testkit.Children(t, c, path, 1)[0]))
	proceed()
	assert.Contains(t, p.exits(exitLost), "may have ended without its lock")
}

func TestReleaseWaitsOutAnOutage(t *testing.T) {
	t.Parallel()
	relay, c, path := zktest.NewRelay(t, testkit.Server(t).Addr()), testkit.Client(t), testkit.Path()
	h := newHost(t, relay.Addr())
	p := h.job(": >ready; until [ -e go ]; do sleep 0.05; done", "lock", "--session-timeout=60s", path)
	relay.Refuse(true)
	h.touch("go")
	testkit.Until(t, "the job has ended", func() bool { return !h.jobAlive() })
	require.False(t, sleep(t.Context(), 2*refresh) && p.done(), "docent left without releasing")
	relay.Heal()
	p.exits(0)
	_, err := mutex.New(c, path).TryLock(testkit.Context(t))
	assert.NoError(t, err)
}

func TestWaitThatEndsInAnOutageIsUnreachableNotBusy(t *testing.T) {
	t.Parallel()
	relay, c, path := zktest.NewRelay(t, testkit.Server(t).Addr()), testkit.Client(t), testkit.Path()
	_, err := mutex.New(c, path).Lock(t.Context())
	require.NoError(t, err)
	watching, _ := relay.HoldReply(func(r zktest.Request) bool { return r.Watch })
	p := newHost(t, relay.Addr()).start("lock", "-w", "6", "-E", "0", path, "--", "true")
	testkit.Receive(t, watching)
	relay.Refuse(true)
	p.exits(exitUnavailable)
}

func TestLeaderStandsAgainAfterALossAndExitsWithItsCommand(t *testing.T) {
	t.Parallel()
	relay, c, path := zktest.NewRelay(t, testkit.Server(t).Addr()), testkit.Client(t), testkit.Path()
	const script = "echo $DOCENT_TOKEN >>terms; : >ready; until [ -e go ]; do sleep 0.05; done; exit 5"
	first, second := newHost(t, relay.Addr()), newHost(t, testkit.Server(t).Addr())
	p := first.job(script, "lead", short, path)
	q := second.start("lead", "--id", "second", path, "--", "sh", "-c", prologue+script)
	testkit.Children(t, c, path, 2)
	assert.False(t, second.has("ready"))

	relay.Silence(zktest.Both)
	second.await("ready")
	assert.False(t, first.jobAlive())
	relay.Heal()
	testkit.Children(t, c, path, 2)

	assert.Contains(t, second.start("revoke", path).exits(0), "Asked second to let go")
	testkit.Until(t, "the first leads again", func() bool { return strings.Contains(first.read("terms"), "\n") })
	assert.False(t, second.jobAlive())
	var tokens [3]int64
	_, err := fmt.Sscan(first.read("terms")+" "+second.read("terms"), &tokens[0], &tokens[2], &tokens[1])
	require.NoError(t, err)
	assert.IsIncreasing(t, tokens[:])

	testkit.Children(t, c, path, 2)
	q.signal(syscall.SIGTERM)
	assert.Contains(t, q.exits(143), "revoked; standing again")
	first.touch("go")
	assert.Contains(t, p.exits(5), "not renewed in time; standing again")
}

func TestSaysWhenTheServerLowersTheTimeout(t *testing.T) {
	t.Parallel()
	said := newHost(t, testkit.Server(t).Addr()).start("lock", "--session-timeout=5m", testkit.Path(), "true").exits(0)
	assert.Equal(t, "docent: the server lowered the session timeout from 5m0s to 1m0s\n", said)
}

func TestWatchdogStartsWithoutInitializingProtobuf(t *testing.T) {
	t.Parallel()
	h := newHost(t, testkit.Server(t).Addr())
	h.env = append(h.env, "GODEBUG=inittrace=1")
	said := h.start("lock", testkit.Path(), "true").exits(0)
	assert.Equal(t, 2, strings.Count(said, "os/signal"), "both processes report")
	assert.Equal(t, 1, strings.Count(said, "google.golang.org/protobuf/reflect/protodesc"))
}
