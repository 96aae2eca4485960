// Package presence holds what the packages cache, node, group and discovery share.
package presence

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
)

// Signal leaves a value in a channel of capacity 1, unless one is there.
func Signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// Name checks text that will name one node, and drops any white space and slashes
// around it. what describes it for an error.
func Name(what, text string) (string, error) {
	name := strings.TrimFunc(text, func(r rune) bool { return r == '/' || unicode.IsSpace(r) })
	if name == "" {
		return "", fmt.Errorf("%w: the %s is empty", zk.ErrBadArguments, what)
	}
	if strings.Contains(name, "/") {
		return "", fmt.Errorf("%w: the %s %q has a slash in it", zk.ErrBadArguments, what, text)
	}
	if _, err := proto.CleanPath("/" + name); err != nil {
		return "", fmt.Errorf("the %s %q: %w", what, text, err)
	}
	return name, nil
}
