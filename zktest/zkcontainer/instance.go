package zkcontainer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"path"
	"strconv"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"

	"github.com/docent-go/docent/zktest/internal/launch"
)

const (
	workDir = "/zktest"
	// label marks our containers, so that those of a killed test can be found.
	label = "docent.zktest"
	// engineTimeout bounds a call to the Docker engine that has no context.
	engineTimeout = 2 * time.Minute
)

// entrypoint runs java with its arguments. Java skips the places in a class path
// that do not exist.
const entrypoint = `home=${ZOOKEEPER_HOME:-$(echo /apache-zookeeper-*-bin)}
exec java -cp "$home/lib/*:` + launch.DebianClasspath + `" "$@"`

// An instance is a server in a container, whose own file system keeps the data
// between runs.
type instance struct {
	container *testcontainers.DockerContainer
	docker    *testcontainers.DockerClient // for what testcontainers does not wrap
}

func create(ctx context.Context, image string, spec launch.Spec) (launch.Instance, error) {
	docker, err := testcontainers.NewDockerClientWithOpts(ctx)
	if err != nil {
		return nil, fmt.Errorf("containers need a running Docker engine: %w", err)
	}
	var files []testcontainers.ContainerFile
	for name, content := range spec.Files {
		files = append(files, testcontainers.ContainerFile{
			Reader: bytes.NewReader(content), ContainerFilePath: path.Join(workDir, name), FileMode: 0o644,
		})
	}
	port := strconv.Itoa(spec.Port)
	in := &instance{docker: docker}
	in.container, err = testcontainers.Run(ctx, image,
		testcontainers.WithNoStart(),
		testcontainers.WithLabels(map[string]string{label: "true"}),
		testcontainers.WithFiles(files...),
		testcontainers.WithEntrypoint("/bin/sh", "-c", entrypoint, "sh"),
		testcontainers.WithCmd(spec.Args...),
		testcontainers.WithExposedPorts(port),
		testcontainers.WithConfigModifier(func(c *container.Config) { c.WorkingDir, c.User = workDir, "0" }),
		testcontainers.WithHostConfigModifier(func(c *container.HostConfig) {
			if spec.Member {
				c.NetworkMode = network.NetworkHost
			}
			// A port that Docker chose would change with each restart.
			c.PortBindings = network.PortMap{
				network.MustParsePort(port): {{HostIP: netip.AddrFrom4([4]byte{127, 0, 0, 1}), HostPort: port}},
			}
		}),
	)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("image %s (ZKTEST_IMAGE or WithImage names another): %w", image, err), in.Remove())
	}
	return in, nil
}

func (in *instance) Start(ctx context.Context) error { return in.container.Start(ctx) }

func (in *instance) Stop(kill bool) error {
	return bounded(func(ctx context.Context) error {
		options := client.ContainerStopOptions{Timeout: new(int(engineTimeout / time.Second / 2))}
		if kill {
			// This fails if the server has exited by itself, which the stop then confirms.
			_, _ = in.docker.ContainerKill(ctx, in.container.ID, client.ContainerKillOptions{})
			options.Timeout = new(0)
		}
		_, err := in.docker.ContainerStop(ctx, in.container.ID, options)
		return err
	})
}

func (in *instance) Pause() error {
	return bounded(func(ctx context.Context) error {
		_, err := in.docker.ContainerPause(ctx, in.container.ID, client.ContainerPauseOptions{})
		return err
	})
}

func (in *instance) Resume() error {
	return bounded(func(ctx context.Context) error {
		_, err := in.docker.ContainerUnpause(ctx, in.container.ID, client.ContainerUnpauseOptions{})
		return err
	})
}

func (in *instance) Exited() (exited bool) {
	_ = bounded(func(ctx context.Context) error {
		state, err := in.container.State(ctx)
		exited = err == nil && !state.Running
		return err
	})
	return exited
}

func (in *instance) Log() string {
	var log bytes.Buffer
	_ = bounded(func(ctx context.Context) error { // there is none after Remove
		r, err := in.container.Logs(ctx)
		if err != nil {
			return err
		}
		defer r.Close()
		_, err = io.Copy(&log, r)
		return err
	})
	return log.String()
}

func (in *instance) Remove() error {
	defer in.docker.Close()
	return bounded(func(ctx context.Context) error { return in.container.Terminate(ctx, testcontainers.StopTimeout(0)) })
}

func bounded(call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), engineTimeout)
	defer cancel()
	return call(ctx)
}
