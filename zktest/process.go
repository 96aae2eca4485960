package zktest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/docent-go/docent/zktest/internal/launch"
)

const howToInstall = `install it ("apt-get install zookeeper" or "brew install zookeeper"), ` +
	`set ZOOKEEPER_HOME to an unpacked binary distribution, set ZKTEST_SERVER to the host:port ` +
	`of a running server, or use package zktest/zkcontainer`

// A process is a server in a child JVM.
type process struct {
	dir  string
	argv []string

	child  *os.Process
	exited chan struct{}
}

func newProcess(spec launch.Spec) (launch.Instance, error) {
	classpath, err := findZooKeeper()
	if err != nil {
		return nil, err
	}
	java := "java"
	if home := os.Getenv("JAVA_HOME"); home != "" {
		java = filepath.Join(home, "bin", java)
	}
	if java, err = exec.LookPath(java); err != nil {
		return nil, fmt.Errorf("ZooKeeper needs Java on the PATH or at JAVA_HOME: %w", err)
	}

	dir, err := os.MkdirTemp("", "zktest-")
	if err != nil {
		return nil, err
	}
	p := &process{dir: dir, argv: append([]string{java, "-cp", classpath}, spec.Args...)}
	for name, content := range spec.Files {
		name = filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, content, 0o600)); err != nil {
			return nil, errors.Join(err, p.Remove())
		}
	}
	return p, nil
}

// findZooKeeper returns the class path of the installed server.
func findZooKeeper() (string, error) {
	holdsServer := func(dir string) bool {
		jars, _ := filepath.Glob(filepath.Join(dir, "zookeeper*.jar"))
		return len(jars) > 0
	}
	if home := strings.TrimSpace(os.Getenv("ZOOKEEPER_HOME")); home != "" {
		lib, err := filepath.Abs(filepath.Join(home, "lib"))
		if err != nil || !holdsServer(lib) {
			return "", fmt.Errorf("ZOOKEEPER_HOME is %q, which has no ZooKeeper in lib: %s", home, howToInstall)
		}
		return filepath.Join(lib, "*"), nil
	}
	if holdsServer("/usr/share/java") {
		return launch.DebianClasspath, nil
	}
	for _, brew := range []string{"/opt/homebrew", "/usr/local", "/home/linuxbrew/.linuxbrew"} {
		if lib := brew + "/opt/zookeeper/libexec"; holdsServer(lib) {
			return lib + "/*", nil
		}
	}
	return "", errors.New("ZooKeeper is not installed: " + howToInstall)
}

func (p *process) logFile() string { return filepath.Join(p.dir, "server.log") }

func (p *process) Start(context.Context) error {
	log, err := os.OpenFile(p.logFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(p.argv[0], p.argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.dir, log, log
	dieWithParent(cmd)

	started, exited := make(chan error), make(chan struct{})
	go func() {
		defer close(exited)
		// To Linux the parent is the thread that forked, so it has to last.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // a server only ever ends by a signal or a fault that it logs
		}
	}()
	err = <-started
	p.child, p.exited = cmd.Process, exited
	return err
}

func (p *process) Stop(kill bool) error {
	sig := stopSignal
	if kill {
		sig = os.Kill
	}
	if err := p.child.Signal(sig); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-p.exited
	return nil
}

func (p *process) Exited() bool { return isClosed(p.exited) }

func (p *process) Log() string {
	log, _ := os.ReadFile(p.logFile()) // there is none before the first start
	return string(log)
}

func (p *process) Remove() error { return os.RemoveAll(p.dir) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
