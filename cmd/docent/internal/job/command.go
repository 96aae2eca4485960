//go:build unix

package job

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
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

// find returns the file that a shell would run for name. Unlike exec.LookPath, it tells a
// file that may not be executed from none at all.
func find(name string) (string, error) {
	candidates := []string{name}
	searching := !strings.Contains(name, "/")
	if searching {
		candidates = nil
		for dir := range strings.SplitSeq(cmp.Or(os.Getenv("PATH"), "/usr/bin:/bin"), ":") {
			candidates = append(candidates, cmp.Or(dir, ".")+"/"+name)
		}
	}
	var failure error = syscall.ENOENT
	for _, file := range candidates {
		info, err := os.Stat(file)
		switch {
		case err == nil && !info.IsDir():
			if failure = unix.Access(file, unix.X_OK); failure == nil {
				return file, nil
			}
		case searching:
		case err == nil:
			failure = syscall.EISDIR
		default:
			failure = errors.Unwrap(err)
		}
	}
	return "", &StartError{name, failure}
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
