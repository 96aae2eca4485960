package wire

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each connect string, and how it reads written cleanly.
var connectStrings = map[string]string{
	"a":                        "a:2181",
	"a:1,b:2/app":              "a:1,b:2/app",
	"a/app,b/app/":             "a:2181,b:2181/app",
	" A:2181 , a, b c ,\n":     "a:2181,b:2181,c:2181", //nolint:gocritic // The spaces are the point.
	"[::1]":                    "[::1]:2181",
	"::1,[fe80::1%Eth0]:2/":    "[::1]:2181,[fe80::1%Eth0]:2",
	"ZK://a,zookeeper://b/X/y": "a:2181,b:2181/X/y",
}

func TestParseServers(t *testing.T) {
	for text, want := range connectStrings {
		servers, chroot, err := ParseServers(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, strings.Join(servers, ",")+chroot)
	}
	for text, cause := range map[string]string{
		"": "no server", "/app": "no server", "2181": "is not host", "a:": "no valid port", "a:65536": "no valid port",
		"a;b": "is not host", "a/x,b/y": "two chroots", "a/x,b": "after the last server", "a/x//y": "two slashes",
		"http://a": `unknown scheme "http"`,
	} {
		_, _, err := ParseServers(text)
		assert.ErrorContains(t, err, cause, text)
	}
	for _, text := range []string{"me:hunter2@a", "zk://me:hunter2@a/app", "a,me:hunter2@b", "redis://me:hunter2@a", "a/x,zk://me:hunter2@b/x", "me:hunter2/x@a"} {
		_, _, err := ParseServers(text)
		require.Error(t, err, text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func FuzzParseServers(f *testing.F) {
	for text := range connectStrings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		servers, chroot, err := ParseServers(text)
		if err != nil {
			return
		}
		again, sameChroot, err := ParseServers(strings.Join(servers, ",") + chroot + "/")
		require.NoError(t, err)
		require.Equal(t, servers, again)
		require.Equal(t, chroot, sameChroot)
	})
}

const config = `server.1=zk1:2888:3888:participant;0.0.0.0:2181
server.2=[2001:db8::2]:2888:3888:observer;[0:0:0:0:0:0:0:0]:2182
server.3=10.0.0.3:2888:3888|10.1.0.3:2888:3888:participant;zk3:2183;2283
server.4=zk4:2888:3888:participant
version=100000000`

func TestParseMembers(t *testing.T) {
	assert.Equal(t, []string{"zk1:2181", "[2001:db8::2]:2182", "zk3:2183", "10.0.0.3:2283"}, parseMembers(config))
	assert.Empty(t, parseMembers(strings.Replace(config, "100000000", "0", 1)))
}

// Whatever a server sends is refused or read from within its own bytes.
func FuzzFrames(f *testing.F) {
	f.Add(appendBytes(nil, appendBytes(append(appendInt32(appendInt32(nil, 0), 4000), "sessionA"...), []byte("password"))))
	f.Add(appendBytes(nil, appendBytes(appendInt32(appendInt32(nil, 2), 3), []byte("/a/deleted/node"))))
	f.Add(appendBytes(nil, []byte(config)))
	f.Add([]byte("HTTP/1.1 400 Bad Request\r\n"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		frame, err := readFrame(bytes.NewReader(stream), replySize, maxGreeting)
		if err != nil {
			return
		}
		require.True(t, bytes.HasPrefix(stream, appendBytes(nil, frame)))
		require.Equal(t, frame[:4], appendInt32(nil, parseHeader(frame).xid))
		if g, err := parseGreeting(frame); err == nil && g.id != 0 {
			require.Positive(t, g.timeout)
		}
		if event, err := parseEvent(frame); err == nil {
			require.True(t, bytes.HasSuffix(frame, appendBytes(nil, []byte(event.Path))))
		}
		if field, err := parseBytes(frame); err == nil {
			require.True(t, bytes.HasPrefix(frame[lengthSize:], field))
		}
		for _, member := range parseMembers(string(frame)) {
			_, _, err := ParseServers(member)
			require.NoError(t, err)
		}
	})
}

func TestCodesThatTheLibraryLeavesUnnamed(t *testing.T) {
	assert.ErrorContains(t, named(errors.New("unknown error: -125")), "quota")
	assert.ErrorContains(t, named(errors.New("unknown error: -999")), "server error -999")
	assert.Equal(t, zk.ErrNoNode, named(zk.ErrNoNode))
}
