package job

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// executable is this very binary, even if an upgrade has replaced its file.
func executable() (string, error) { return "/proc/self/exe", nil }

// adoptOrphans keeps every descendant below this process, where it can be found and reaped.
func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// spawnTied starts a process group that the kernel kills if this process dies before untie.
//
// It rests on a pipe of which this process has both ends, each set to signal the group
// with KILL on any event. Whichever end is closed first is an event for the other.
// The parent-death signal covers the moment before the pipe is aimed.
func spawnTied(file string, args, env []string, sys *syscall.SysProcAttr) (pid int, untie func(), err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return 0, nil, err
	}
	set := func(command, value int) {
		for _, fd := range ends {
			_, _ = unix.FcntlInt(uintptr(fd), command, value)
		}
	}
	untie = func() {
		set(unix.F_SETFL, 0)
		_, _ = unix.Close(ends[0]), unix.Close(ends[1])
	}
	set(unix.F_SETSIG, int(syscall.SIGKILL))
	set(unix.F_SETFL, unix.O_ASYNC)
	sys.Pdeathsig = syscall.SIGKILL
	if pid, err = spawn(file, args, env, sys); err != nil {
		untie()
		return 0, nil, err
	}
	set(unix.F_SETOWN, -pid)
	return pid, untie, nil
}

// descendants lists the processes below this one.
func descendants() []process {
	entries, _ := os.ReadDir("/proc")
	children := map[int][]process{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		// The fields follow the name, which may hold parentheses itself.
		fields := string(stat[bytes.LastIndexByte(stat, ')')+1:])
		p, state := process{pid: pid}, ""
		if _, err := fmt.Sscan(fields, &state, &p.parent, &p.group, &p.session); err == nil {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	found := []process{{pid: os.Getpid()}}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
		delete(children, found[i].pid) // A pid reused during the listing could make a cycle.
	}
	return found[1:]
}
