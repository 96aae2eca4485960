// Package release checks what users get: the module as the go command fetches it, and
// the binary that `make dist` builds.
package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/testkit"
)

const (
	module = "github.com/docent-go/docent"
	tag    = "v0.99.0"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// run returns the standard output of a command that must succeed.
func run(t *testing.T, dir string, env []string, command ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	var problems strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &problems
	output, err := cmd.Output()
	require.NoError(t, err, "%v:\n%s%s", command, output, &problems)
	return strings.TrimSpace(string(output))
}

// ownGit keeps the user's git settings, such as signing and hooks, out of a test.
var ownGit = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}

// publish returns a new repository in which the checkout, as it stands, is committed and tagged.
func publish(t *testing.T) string {
	checkout, err := filepath.Abs("../..")
	require.NoError(t, err)
	repository := t.TempDir()
	run(t, repository, ownGit, "git", "init", "--quiet")
	run(t, checkout, ownGit, "git", "--git-dir", filepath.Join(repository, ".git"), "--work-tree", ".", "add", ".")
	run(t, repository, ownGit, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message", "Release")
	run(t, repository, ownGit, "git", "tag", tag)
	run(t, repository, ownGit, "git", "checkout", "--quiet", ".")
	return repository
}

func TestProgramOutsideTheCheckoutTakesALock(t *testing.T) {
	t.Parallel()
	repository, program := publish(t), t.TempDir()
	require.NoError(t, os.CopyFS(program, os.DirFS("testdata/program")))

	// The made-up version must not get into the real module cache, which serves here as
	// the first proxy for all other modules.
	cache, proxy, _ := strings.Cut(run(t, ".", nil, "go", "env", "GOMODCACHE", "GOPROXY"), "\n")
	env := append([]string{
		"GOMODCACHE=" + t.TempDir(), "GOFLAGS=-modcacherw -trimpath", "GOWORK=off", "CGO_ENABLED=0",
		"GOPROXY=file://" + filepath.Join(cache, "cache", "download") + "," + proxy, "GOPRIVATE=" + module, "GOSUMDB=off",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}, ownGit...)
	run(t, program, env, "go", "mod", "init", "example.com/program")
	run(t, program, env, "go", "get", module+"@"+tag)
	run(t, program, env, "go", "build", "-mod=mod", "-o", "program")

	output := run(t, program, nil, "./program", testkit.Server(t).Addr(), testkit.Path())
	assert.Regexp(t, `^token [1-9]\d*, rival busy: true$`, output)
	built := run(t, program, env, "go", "version", "-m", "program")
	assert.Contains(t, built, "dep\t"+module+"\t"+tag)
	assert.NotRegexp(t, "cobra|redis|etcd|testcontainers|testify", built)
}

func TestBinaryFromMakeDistRunsAJob(t *testing.T) {
	t.Parallel()
	repository, platform := publish(t), runtime.GOOS+"-"+runtime.GOARCH
	// MAKEFLAGS would carry over the variables of a make that runs these tests.
	run(t, repository, append([]string{"MAKEFLAGS="}, ownGit...), "make", "dist", "PLATFORMS="+platform)
	docent, path := filepath.Join(repository, "dist", "docent-"+platform), testkit.Path()
	assert.Equal(t, "docent version "+tag, run(t, ".", nil, docent, "--version"))

	const job = `echo "$DOCENT_PATH $DOCENT_TOKEN"; "$0" lock -n "$DOCENT_PATH" -- true; echo "rival $?"`
	env := []string{"DOCENT_SERVER=" + testkit.Server(t).Addr(), "DOCENT_CONNECT_TIMEOUT=" + testkit.Patience.String()}
	assert.Regexp(t, "^"+path+` [1-9]\d*\nrival 75$`, run(t, ".", env, docent, "lock", path, "--", "sh", "-c", job, docent))
	run(t, ".", env, docent, "lock", "-n", path, "--", "true")
}
