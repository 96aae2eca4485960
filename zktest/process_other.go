//go:build unix && !linux

package zktest

import (
	"os"
	"os/exec"
)

func dieWithParent(*exec.Cmd) {}

func awaitStopped(*os.Process) error { return nil }
