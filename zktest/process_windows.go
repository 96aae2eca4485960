package zktest

import (
	"errors"
	"os"
	"os/exec"
)

var stopSignal = os.Kill

func dieWithParent(*exec.Cmd) {}

func (*process) Pause() error  { return errors.ErrUnsupported }
func (*process) Resume() error { return errors.ErrUnsupported }
