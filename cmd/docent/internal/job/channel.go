//go:build unix

package job

import (
	"encoding/binary"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A message is what docent and the watchdog say to each other.
type message struct {
	Kind kind
	// Deadline is the lease's, by clock.
	Deadline time.Duration
	// Span is the session timeout with start, and the time from TERM to KILL with stop.
	Span time.Duration
	// Value is a token, a signal, a pid, an errno or a wait status, according to Kind.
	Value int64
	// Terminal says that the job is to have the terminal, or that it had.
	Terminal bool
	// Overdue says that the deadline came too near, so the job was ended or never started.
	Overdue bool
	// Stragglers says that processes outlived the command and had to be ended.
	Stragglers bool
}

type kind uint8

const (
	// To the watchdog.
	start kind = iota
	extend
	stop
	forward
	resume

	// From the watchdog. Every start is answered by failed or by ended.
	started
	failed
	suspended
	ended
)

// A channel is one end of the socket between docent and the watchdog.
type channel struct {
	file *os.File
	// in is closed when the other process has gone.
	in chan message
}

func newChannel(fd int) *channel {
	syscall.CloseOnExec(fd)
	_ = syscall.SetNonblock(fd, true) // So that close can interrupt a read.
	return &channel{os.NewFile(uintptr(fd), "watchdog"), make(chan message)}
}

// sendBrief comes before any message, with DOCENT_PATH, the command's file and its
// arguments. None of them can hold a zero byte.
func (c *channel) sendBrief(words []string) {
	text := strings.Join(words, "\x00")
	_, _ = c.file.Write(append(binary.NativeEndian.AppendUint32(nil, uint32(len(text))), text...))
}

func (c *channel) readBrief() (words []string, ok bool) {
	var size uint32
	if binary.Read(c.file, binary.NativeEndian, &size) != nil {
		return nil, false
	}
	text := make([]byte, size)
	_, err := io.ReadFull(c.file, text)
	return strings.Split(string(text), "\x00"), err == nil
}

// listen starts delivering messages to in.
func (c *channel) listen() {
	go func() {
		defer close(c.in)
		for m := (message{}); binary.Read(c.file, binary.NativeEndian, &m) == nil; {
			c.in <- m
		}
	}()
}

// send can fail only if the other process has gone, which in reports.
func (c *channel) send(m message) { _ = binary.Write(c.file, binary.NativeEndian, m) }

func (c *channel) close() {
	_ = c.file.Close()
	for range c.in {
	}
}

// clock returns a monotonic time that all processes share, which time.Time's is not.
func clock() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return time.Duration(now.Nano())
}

// byClock converts a deadline. The order of the two readings makes a pause between
// them bring it forward, never put it back.
func byClock(deadline time.Time) time.Duration {
	now := clock()
	return now + time.Until(deadline)
}
