//go:build unix && !linux

package job

import (
	"os"
	"syscall"
)

// Here a job is its process group and no more.

func executable() (string, error) { return os.Executable() }

func adoptOrphans() {}

func descendants() []process { return nil }

func spawnTied(file string, args, env []string, sys *syscall.SysProcAttr) (pid int, untie func(), err error) {
	pid, err = spawn(file, args, env, sys)
	return pid, func() {}, err
}
