package proto_test

import (
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/internal/proto"
)

func TestCleanPathDropsOnlyLeadingSpaceAndTrailingSlashes(t *testing.T) {
	for path, want := range map[string]string{
		"/": "/", "///": "/", "/a/b": "/a/b", "/a//": "/a", " \t\n/a": "/a", "/a /": "/a ", "/.a/.../b.": "/.a/.../b.",
	} {
		got, err := proto.CleanPath(path)
		assert.NoError(t, err, "%q", path)
		assert.Equal(t, want, got, "%q", path)
	}
}

func TestABadPathIsRefusedWithTheCause(t *testing.T) {
	for path, cause := range map[string]string{
		"": "start with /", "a/b": "start with /", "//a": "two slashes", "/a//b": "two slashes",
		"/.": "not allowed", "/a/../b": "not allowed", "/a\n": "U+000A", "/\xff": "U+FFFD",
	} {
		_, err := proto.CleanPath(path)
		assert.ErrorIs(t, err, zk.ErrInvalidPath, "%q", path)
		assert.ErrorContains(t, err, cause, "%q", path)
	}
}

func TestASharedPathMayNotEndInASpace(t *testing.T) {
	assert.ErrorIs(t, proto.CheckShared("/a "), zk.ErrInvalidPath)
	assert.NoError(t, proto.CheckShared("/a /"))
}

func TestSplitUndoesJoin(t *testing.T) {
	for path, want := range map[string]struct{ dir, name string }{
		"/": {"/", ""}, "/a": {"/", "a"}, "/a/": {"/a", ""}, "/a/b/c": {"/a/b", "c"},
	} {
		assert.Equal(t, path, proto.Join(want.dir, want.name))
		dir, name := proto.Split(path)
		assert.Equal(t, want.dir, dir)
		assert.Equal(t, want.name, name)
		assert.Equal(t, want.dir, proto.Parent(path))
	}
}
