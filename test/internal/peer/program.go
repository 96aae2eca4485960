// Package peer runs the programs that Docent is tested and measured against, Java on
// Curator and Python on kazoo, and talks to them in lines over standard input and output.
//
//	//go:embed testdata/Counter.java
//	var source string
//
//	program, err := peer.Java(ctx, "Counter", source, peer.QuickStart...)
//	p, err := program.Start(server.Addr())
//	defer p.Close()
//	reply, err := p.Ask(ctx, "add 1")
//
// A program must flush each line that it prints, and exit when its input ends.
package peer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// QuickStart holds the JVM flags for a test: they trade peak speed for a cheap start.
var QuickStart = []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"}

// jars are Debian's. The logger that discards everything comes first, so it is the one bound.
var jars = []string{
	"slf4j-nop", "slf4j-api", "guava", "zookeeper", "zookeeper-jute",
	"curator-client", "curator-framework", "curator-recipes", "curator-x-discovery",
	"jackson-annotations", "jackson-core", "jackson-databind",
}

// A Program is a command line that can be started any number of times.
type Program []string

// Java returns the program whose public class, in the default package, is defined by
// source. It compiles source only if the user's cache lacks the result.
func Java(ctx context.Context, class, source string, jvmFlags ...string) (Program, error) {
	paths := make([]string, len(jars))
	for i, jar := range jars {
		// The targets of the links carry versions, so an upgrade changes the cache's key.
		path, err := filepath.EvalSymlinks("/usr/share/java/" + jar + ".jar")
		if err != nil {
			return nil, fmt.Errorf(`%w: run "make setup"`, err)
		}
		paths[i] = path
	}
	classpath := strings.Join(paths, ":")
	classes, err := compile(ctx, class, source, classpath)
	if err != nil {
		return nil, fmt.Errorf("compile %s.java: %w", class, err)
	}
	return slices.Concat([]string{"java"}, jvmFlags, []string{"-cp", classes + ":" + classpath, class}), nil
}

// compile returns the directory that holds the classes of source.
func compile(ctx context.Context, class, source, classpath string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "docent-peers")
	classes := filepath.Join(cache, fmt.Sprintf("%s-%.12x", class, sha256.Sum256([]byte(classpath+source))))
	if exists(classes) {
		return classes, nil
	}

	// Build aside and rename, since other processes may be doing the same.
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return "", err
	}
	draft, err := os.MkdirTemp(cache, "draft-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(draft)
	file := filepath.Join(draft, class+".java")
	if err := os.WriteFile(file, []byte(source), 0o600); err != nil {
		return "", err
	}
	javac := exec.CommandContext(ctx, "javac", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC",
		"-encoding", "UTF-8", "-proc:none", "-cp", classpath, "-d", draft, file)
	if output, err := javac.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	if err := os.Rename(draft, classes); err != nil && !exists(classes) {
		return "", err
	}
	return classes, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Python returns the program with the given source, run by an interpreter that has kazoo.
func Python(ctx context.Context, source string) (Program, error) {
	// Debian's packages serve only its own interpreter, which need not be first on the PATH.
	for _, python := range []string{"/usr/bin/python3", "python3"} {
		if exec.CommandContext(ctx, python, "-c", "import kazoo").Run() == nil {
			return Program{python, "-u", "-X", "utf8", "-c", source}, nil
		}
	}
	return nil, errors.Join(ctx.Err(), errors.New(`found no Python with kazoo: run "make setup"`))
}
