//go:build unix

package job

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A StartError means that the command could not be executed. It matches
// [fs.ErrNotExist] if there is no such command.
type StartError struct {
	Name string
	Err  error
}

func (e *StartError) Error() string {
	if errors.Is(e.Err, fs.ErrNotExist) && !strings.Contains(e.Name, "/") {
		return e.Name + ": command not found"
	}
	return e.Name + ": " + e.Err.Error()
}

func (e *StartError) Unwrap() error { return e.Err }

// find returns the file that a shell would run for name.
func find(name string) (string, error) {
	file, err := exec.LookPath(name)
	if err == nil || errors.Is(err, exec.ErrDot) {
		return file, nil
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return "", &StartError{name, errno}
	}
	// LookPath passes over a file that is there but may not be executed.
	if errors.Is(err, fs.ErrPermission) || slices.ContainsFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		info, err := os.Stat(filepath.Join(dir, name))
		return err == nil && !info.IsDir()
	}) {
		return "", &StartError{name, fs.ErrPermission}
	}
	return "", &StartError{name, fs.ErrNotExist}
}

// spawn starts file with this process's standard streams. Other inherited descriptors
// stay where they are. As with execvp, a script that lacks its #! line goes to sh.
func spawn(file string, args, env []string, sys *syscall.SysProcAttr) (int, error) {
	attr := &syscall.ProcAttr{Env: env, Files: []uintptr{0, 1, 2}, Sys: sys}
	pid, err := syscall.ForkExec(file, args, attr)
	if errors.Is(err, syscall.ENOEXEC) && isText(file) {
		return syscall.ForkExec("/bin/sh", append([]string{"sh", "--", file}, args[1:]...), attr)
	}
	return pid, err
}

func isText(file string) bool {
	f, err := os.Open(file)
	if err != nil {
		return false
	}
	defer f.Close()
	head := make([]byte, 128)
	n, _ := f.Read(head)
	return bytes.IndexByte(head[:n], 0) < 0
}

// setenv returns the environment with name set. An inherited value must go: many
// programs take the first they find.
func setenv(name, value string) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	return append(env, name+"="+value)
}
