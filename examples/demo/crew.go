package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/docent-go/docent/zktest"
)

// patience bounds the wait for any one report.
const patience = 30 * time.Second

// A crew is the worker processes. They all write to one pipe, so their reports arrive
// in the order in which they were made.
type crew struct {
	workers map[string]*worker
	reports *os.File
}

type worker struct {
	cmd     *exec.Cmd
	input   io.Writer
	network *zktest.TCPRelay // its only way to the server
}

type report struct {
	who, what string
	token     int64
}

func startCrew(server string, names []string) (*crew, error) {
	reports, output, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer output.Close()
	c := &crew{workers: map[string]*worker{}, reports: reports}
	for _, name := range names {
		w, err := startWorker(server, name, output)
		if err != nil {
			c.close()
			return nil, err
		}
		c.workers[name] = w
	}
	return c, nil
}

func startWorker(server, name string, output *os.File) (*worker, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	network, err := zktest.RunTCPRelay(server)
	if err != nil {
		return nil, err
	}
	w := &worker{cmd: exec.Command(self, workerCommand, name, network.Addr()), network: network}
	w.cmd.Stdout, w.cmd.Stderr = output, os.Stderr
	if w.input, err = w.cmd.StdinPipe(); err == nil {
		err = w.cmd.Start()
	}
	if err != nil {
		_ = network.Close()
		return nil, err
	}
	return w, nil
}

// next returns the next report from any worker.
func (c *crew) next(ctx context.Context) (r report, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = c.reports.Close() })()
	if _, err = fmt.Fscanln(c.reports, &r.who, &r.what, &r.token); err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	return r, err
}

func (c *crew) close() {
	for _, w := range c.workers {
		_ = w.cmd.Process.Kill()
		_ = w.cmd.Wait()
		_ = w.network.Close()
	}
	_ = c.reports.Close()
}
