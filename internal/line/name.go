package line

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/docent-go/docent/internal/wire"
)

// A Kind is a type of contender, as the name of its node shows it.
type Kind uint8

// A ticket can be of the kinds from Mutex to Permit.
const (
	// Unknown is any other name that ends in a sequence number. It blocks everyone
	// behind it, unless it proves not to be ephemeral.
	Unknown Kind = iota
	Mutex
	Latch
	Writer
	Reader
	Permit
	GoLock // go-zookeeper's zk.Lock
	KazooLock
	KazooReader
	kinds
)

// markers are what stands before the sequence number.
var markers = [kinds]string{
	Mutex: "lock-", Latch: "latch-", Writer: "__WRIT__", Reader: "__READ__", Permit: "lease-",
	KazooLock: "__lock__", KazooReader: "__rlock__",
}

const (
	digits = 10
	// limitPrefix introduces the limit in a permit's name: _c_<uuid>-max8-lease-0000000042.
	limitPrefix = "max"
	// downgradedPrefix marks a read node that has replaced a write node: _c_<uuid>-down-__READ__0000000042.
	downgradedPrefix = "down-"
)

// A contender is one acquisition in a directory.
type contender struct {
	name    string // of its first node
	id      string // its protection prefix, if Docent made it
	number  int64
	kind    Kind
	permits int
	limit   int // 0 if it names none
}

// parseName reports false for a child that does not end in a sequence number.
func parseName(name string) (c contender, ok bool) {
	if len(name) < digits {
		return c, false
	}
	stem := name[:len(name)-digits]
	for _, digit := range []byte(name[len(stem):]) {
		if digit < '0' || digit > '9' {
			return c, false
		}
		c.number = c.number*10 + int64(digit-'0')
	}
	c.name, c.permits = name, 1
	if c.kind = kindOf(stem); c.kind == Unknown {
		// Past 2^31 the server writes a minus sign between the marker and the digits.
		if unsigned, cut := strings.CutSuffix(stem, "-"); cut && kindOf(unsigned) != Unknown {
			stem, c.kind, c.number = unsigned, kindOf(unsigned), -c.number
		}
	}
	id, docent := wire.Protection(stem)
	if docent {
		c.id = id
	}
	switch {
	case c.kind == Mutex && id == "":
		c.kind = GoLock
	case c.kind == Permit && docent:
		if rest, found := strings.CutPrefix(stem[len(id):], limitPrefix); found {
			limit, _ := strconv.Atoi(strings.TrimSuffix(rest, "-"+markers[Permit]))
			c.limit = max(limit, 0)
		}
	}
	return c, c.number <= math.MaxInt32
}

func kindOf(stem string) Kind {
	for kind, marker := range markers {
		// "block-" ends in "lock-" too, so a marker that is a plain word needs the prefix.
		if marker != "" && strings.HasSuffix(stem, marker) && (marker[0] == '_' || strings.HasPrefix(stem, "_c_")) {
			return Kind(kind)
		}
	}
	return Unknown
}

// downgraded reports whether c is a reader that Docent made from a writer. Its node is then
// newer than its place in line.
func (c *contender) downgraded() bool {
	return c.id != "" && strings.HasPrefix(c.name[len(c.id):], downgradedPrefix)
}

// exhausted reports whether the number says nothing about order: at its maximum the
// server's counter repeats itself or goes negative.
func (c *contender) exhausted() bool { return c.number < 0 || c.number == math.MaxInt32 }

// inOrder sorts nodes by number and joins those of one acquisition, which are adjacent
// because one transaction made them.
func inOrder(nodes []contender) []contender {
	slices.SortFunc(nodes, func(a, b contender) int {
		if a.number != b.number {
			return cmp.Compare(a.number, b.number)
		}
		return cmp.Compare(a.name, b.name)
	})
	line := nodes[:0]
	for _, c := range nodes {
		if last := len(line) - 1; last < 0 || c.id == "" || c.id != line[last].id {
			line = append(line, c)
		} else if c.kind == Permit {
			line[last].permits++
		}
	}
	return line
}

// twin is the kind of the second node by which kazoo sees a contender.
func (k Kind) twin() Kind {
	if k == Reader {
		return KazooReader
	}
	return KazooLock
}

func (k Kind) kazoo() bool  { return k == KazooLock || k == KazooReader }
func (k Kind) shared() bool { return k == Reader || k == KazooReader }

// String names the kind as users know it.
func (k Kind) String() string {
	return [kinds]string{
		"unknown lock", "mutex or LeaderSelector", "LeaderLatch election", "write lock", "read lock",
		"semaphore permit", "zk.Lock", "kazoo Lock or WriteLock", "kazoo ReadLock",
	}[k]
}
