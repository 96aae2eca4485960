package zkmodel

import (
	"strconv"
	"strings"
)

// parentOf returns what comes before the last slash of a path, or else the root.
func parentOf(path string) string {
	slash := strings.LastIndexByte(path, '/')
	if slash <= 0 {
		return "/"
	}
	return path[:slash]
}

// hasParent is the only check that a create or a delete makes before it looks for the parent.
func hasParent(path string) bool {
	return strings.Contains(path, "/") && !strings.Contains(path, "\x00")
}

func isSystemPath(path string) bool {
	return path == "/" || path == systemPath || path == quotaPath || path == configPath
}

// validPath reports whether a node may have this path [PathUtils].
func validPath(path string) bool {
	if path == "/" {
		return true
	}
	names, absolute := strings.CutPrefix(path, "/")
	if !absolute {
		return false
	}
	for name := range strings.SplitSeq(names, "/") {
		if name == "" || name == "." || name == ".." {
			return false
		}
	}
	for _, r := range path {
		// Java sees a character above U+FFFF as two surrogates, which are forbidden.
		if r < 0x20 || 0x7f <= r && r <= 0x9f || 0xd800 <= r && r <= 0xf8ff || r >= 0xfff0 {
			return false
		}
	}
	return true
}

// withSequence appends a sequence number of ten digits.
func withSequence(path string, number int32) string {
	const zeros = "0000000000"
	digits := strconv.Itoa(int(number))
	return path + zeros[len(digits):] + digits
}
