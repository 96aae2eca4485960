//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/zktest"
)

func TestScripts(t *testing.T) {
	t.Parallel()
	c := testkit.Client(t)
	runScripts(t, testscript.Params{Dir: "testdata"}, testkit.Server(t).Addr(), map[string]func(*testscript.TestScript, []string){
		// contenders PATH N waits until PATH has N children.
		"contenders": func(_ *testscript.TestScript, args []string) {
			n, _ := strconv.Atoi(args[1])
			testkit.Children(t, c, args[0], n)
		},
		// node plain|ephemeral|sequential PATH DATA plays another client. DATA may have Go's escapes.
		"node": func(ts *testscript.TestScript, args []string) {
			data, err := strconv.Unquote(`"` + args[2] + `"`)
			ts.Check(err)
			opts := map[string][]framework.WriteOption{
				"ephemeral": {framework.Ephemeral()}, "sequential": {framework.Ephemeral(), framework.Sequential()},
			}[args[0]]
			_, err = c.Create(t.Context(), args[1], []byte(data), append(opts, framework.PersistentParents())...)
			ts.Check(err)
		},
	})
}

// runScripts gives each script $P, a path of its own, and $NOWHERE, a port on which nothing listens.
func runScripts(t *testing.T, params testscript.Params, server string, commands map[string]func(*testscript.TestScript, []string), vars ...string) {
	env, _ := environment(t, server)
	nowhere := fmt.Sprint("NOWHERE=127.0.0.1:", zktest.ReservePort(t))
	hostname, err := os.Hostname()
	require.NoError(t, err)
	params.Setup = func(e *testscript.Env) error {
		e.Vars = append(append(append(e.Vars, env...), vars...), nowhere, "P="+testkit.Path(), "HOST="+hostname)
		return os.WriteFile(path.Join(e.WorkDir, "hold"), []byte(hold), 0o700)
	}
	params.Cmds = map[string]func(*testscript.TestScript, bool, []string){
		// exits STATUS COMMAND... is exec with a check of the exact status.
		"exits": func(ts *testscript.TestScript, _ bool, args []string) {
			status := 0
			if exit, ok := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...)); ok {
				status = exit.ExitCode()
			}
			if strconv.Itoa(status) != args[0] {
				ts.Fatalf("exit status %d, want %s", status, args[0])
			}
		},
		// await FILE [TEXT] waits until FILE exists, and contains TEXT.
		"await": func(ts *testscript.TestScript, _ bool, args []string) {
			testkit.Until(t, ts.Name()+" has "+strings.Join(args, " with "), func() bool {
				content, err := os.ReadFile(ts.MkAbs(args[0]))
				return err == nil && strings.Contains(string(content), append(args, "")[1])
			})
		},
	}
	for name, command := range commands {
		params.Cmds[name] = func(ts *testscript.TestScript, _ bool, args []string) { command(ts, args) }
	}
	testscript.Run(t, params)
}

// hold is a job. "./hold a" creates the file a, and runs until there is a file a.done.
const hold = `#!/bin/sh
: >$1
while [ -e hold ] && [ ! -e $1.done ]; do sleep 0.05; done
`
