package main

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/internal/testkit"
)

func TestLossEndsProcessesThatLeftTheGroupOrSession(t *testing.T) {
	t.Parallel()
	for _, escape := range []string{"timeout 600 ", "setsid "} {
		t.Run(escape, func(t *testing.T) {
			t.Parallel()
			h, path := newHost(t, testkit.Server(t).Addr()), testkit.Path()
			p := h.job("("+escape+stubborn+"); sleep 600", "lock", short, path)
			overlap := rival(h, path)
			h.start("revoke", path).exits(0)
			assert.False(t, overlap.Must(t))
			p.exits(exitLost)
		})
	}
}

func TestJobThatIsToldToEndLeavesNoDaemonBehind(t *testing.T) {
	t.Parallel()
	h := newHost(t, testkit.Server(t).Addr())
	p := h.job("trap 'exit 0' TERM; setsid "+stubborn+"wait", "lock", short, testkit.Path())
	p.signal(syscall.SIGTERM)
	p.exits(0)
	assert.False(t, h.jobAlive())
}

func TestCommandThatEndsLeavesOnlyDaemonsBehind(t *testing.T) {
	t.Parallel()
	h := newHost(t, testkit.Server(t).Addr())
	const daemon = `setsid sh -c ': >daemon; until [ -e go ] || [ ! -e pulse ]; do sleep 0.05; done; : >survived' 9>&- & `
	h.job(daemon+"timeout 600 "+stubborn+"until [ -e ready -a -e daemon ]; do sleep 0.05; done", "lock", short, testkit.Path()).exits(0)
	assert.False(t, h.jobAlive())
	h.touch("go")
	h.await("survived")
}
