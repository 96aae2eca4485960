package proto

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/go-zookeeper/zk"
)

// SequenceDigits is the length of the number that a server adds to a sequential node's name.
const SequenceDigits = 10

// CleanPath drops leading white space and trailing slashes, and then applies the
// server's rules for paths, which are stricter than the library's.
func CleanPath(path string) (string, error) {
	bad := func(why string) (string, error) {
		return "", fmt.Errorf("%w: %s", zk.ErrInvalidPath, why)
	}
	path = strings.TrimLeftFunc(path, unicode.IsSpace)
	if !strings.HasPrefix(path, "/") {
		return bad("it must start with /")
	}
	if path = strings.TrimRight(path, "/"); path == "" {
		return "/", nil
	}
	for name := range strings.SplitSeq(path[1:], "/") {
		switch name {
		case "":
			return bad("it has two slashes in a row")
		case ".", "..":
			return bad(". and .. are not allowed")
		}
	}
	for _, r := range path {
		// Invalid UTF-8 reads as U+FFFD and so is refused too.
		if r < 0x20 || 0x7f <= r && r <= 0x9f || 0xd800 <= r && r <= 0xf8ff || r >= 0xfff0 {
			return bad(fmt.Sprintf("ZooKeeper does not allow the character %U", r))
		}
	}
	return path, nil
}

// CheckShared refuses a path that ends in a space. It is a legal name, and more likely
// a slip that would make two locks of one.
func CheckShared(path string) error {
	if strings.HasSuffix(path, " ") {
		return fmt.Errorf("%w: it ends in a space; remove that, or add a slash if it is part of the name", zk.ErrInvalidPath)
	}
	return nil
}

// Join returns the path of dir's child.
func Join(dir, name string) string {
	if dir == "/" {
		return "/" + name
	}
	return dir + "/" + name
}

// Parent returns the directory that holds path.
func Parent(path string) string {
	dir, _ := Split(path)
	return dir
}

// Split is the inverse of Join.
func Split(path string) (dir, name string) {
	i := strings.LastIndexByte(path, '/')
	return path[:max(i, 1)], path[i+1:]
}
