// Package examples_test runs the programs in this directory as their users do.
package examples_test

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// build compiles a program, with the race detector if the test has it.
func build(t *testing.T, name string) string {
	t.Helper()
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	binary := filepath.Join(t.TempDir(), name)
	output, err := exec.CommandContext(t.Context(), "go", "build", "-race="+strconv.FormatBool(race), "-o", binary, "./"+name).CombinedOutput()
	require.NoError(t, err, "%s", output)

	// go test reuses a result until a file that the test itself has looked at changes.
	dirs, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{.Dir}}", "./"+name).Output()
	require.NoError(t, err)
	for dir := range strings.Lines(string(dirs)) {
		_, err := os.ReadDir(strings.TrimSpace(dir))
		require.NoError(t, err)
	}
	return binary
}

// command prepares a run that must leave no temporary file behind.
func command(t *testing.T, binary string, args ...string) *exec.Cmd {
	t.Helper()
	tmp := t.TempDir()
	t.Cleanup(func() {
		left, err := os.ReadDir(tmp)
		assert.NoError(t, err)
		assert.Empty(t, left)
	})
	cmd := exec.CommandContext(testkit.Context(t), binary, args...)
	cmd.Env = append(os.Environ(), "TMPDIR="+tmp, "GORACE=atexit_sleep_ms=0")
	return cmd
}

func TestExamplesRunWithAndWithoutAnAddress(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{
		"fencing":   `price 10 arrives late: rejected.*\nthe price is 20\n$`,
		"leader":    `(?s)v1 finished job 2\n.*v1 steps down\nv2 leads\nv2 finished job 3\n.*v2 steps down\n$`,
		"batch":     `^(exporting \w+ +[123] of 3 connections in use\n){6}exported 6 tables\n$`,
		"readwrite": `(?s)writer published release 3\n(.*reader \d fetched release 3\n){2}$`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			binary := build(t, name)
			chroot, client := testkit.Path(), testkit.Client(t)
			_, err := client.Create(t.Context(), chroot, nil)
			require.NoError(t, err)

			for _, args := range [][]string{nil, {testkit.Server(t).Addr() + chroot}} {
				output, err := command(t, binary, args...).CombinedOutput()
				require.NoError(t, err, "%v: %s", args, output)
				assert.Regexp(t, want, string(output))
			}
			_, stat, err := client.Exists(t.Context(), chroot)
			require.NoError(t, err)
			assert.Positive(t, stat.Cversion, "it did not use the server that it was given")
		})
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	binary := build(t, "demo")

	t.Run("tells the holder first", func(t *testing.T) {
		t.Parallel()
		output, err := command(t, binary).CombinedOutput()
		require.NoError(t, err, "%s", output)
		assert.Regexp(t, `is cut off from .*\n.* is told that the lock is lost.*\n.* holds the lock`, string(output))
		assertWorkersGone(t, string(output))
	})

	t.Run("cleans up after Ctrl-C", func(t *testing.T) {
		t.Parallel()
		var output, stderr bytes.Buffer
		cmd := command(t, binary)
		cmd.Stderr, cmd.SysProcAttr = &stderr, &syscall.SysProcAttr{Setpgid: true}
		stdout, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			if output.WriteString(lines.Text() + "\n"); strings.HasSuffix(lines.Text(), "reset") {
				assert.NoError(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGINT)) // to the group, as a terminal does
			}
		}
		require.EqualError(t, cmd.Wait(), "exit status 130", "%s%s", &output, &stderr)
		assert.ErrorIs(t, syscall.Kill(-cmd.Process.Pid, 0), syscall.ESRCH, "a process is left in the group")
		assertWorkersGone(t, output.String())
	})
}

func assertWorkersGone(t *testing.T, output string) {
	t.Helper()
	pids := regexp.MustCompile(`pid (\d+)`).FindAllStringSubmatch(output, -1)
	require.Len(t, pids, 3)
	for _, match := range pids {
		pid, _ := strconv.Atoi(match[1])
		assert.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH)
	}
}
