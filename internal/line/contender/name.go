// Package contender reads the names of the nodes in a lock's directory, and decides from them
// alone who may hold. The names are a stored format, which Docent shares with Curator,
// go-zookeeper and kazoo.
package contender

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/docent-go/docent/internal/proto"
)

const (
	// PermitsDir is the directory of a semaphore's permits, below its path.
	PermitsDir = "leases"
	// Revocation is the data with which Curator asks a holder to let go.
	Revocation = "__REVOKE__"
)

// A Kind is a type of contender, as the name of its node shows it.
type Kind uint8

// Docent's own contenders are of the kinds from Mutex to Permit.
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

// Shared reports whether any number of this kind may hold together.
func (k Kind) Shared() bool { return k == Reader || k == KazooReader }

// Twin returns the kind of the second node by which kazoo sees a contender.
func (k Kind) Twin() Kind {
	if k == Reader {
		return KazooReader
	}
	return KazooLock
}

func (k Kind) kazoo() bool { return k == KazooLock || k == KazooReader }

// String names the kind as users know it.
func (k Kind) String() string {
	return [kinds]string{
		"unknown lock", "mutex or LeaderSelector", "LeaderLatch election", "write lock", "read lock",
		"semaphore permit", "zk.Lock", "kazoo Lock or WriteLock", "kazoo ReadLock",
	}[k]
}

// markers are what stands before the sequence number.
var markers = [kinds]string{
	Mutex: "lock-", Latch: "latch-", Writer: "__WRIT__", Reader: "__READ__", Permit: "lease-",
	KazooLock: "__lock__", KazooReader: "__rlock__",
}

const (
	digits = proto.SequenceDigits
	// limitPrefix introduces the limit in a permit's name: _c_<uuid>-max8-lease-0000000042.
	limitPrefix = "max"
	// downgradedPrefix marks a read node that has replaced a write node: _c_<uuid>-down-__READ__0000000042.
	downgradedPrefix = "down-"
)

// Stem returns the name of a new node, to which the server adds the sequence number.
// limit is 0 unless the node is a permit with a fixed limit.
func Stem(id string, kind Kind, limit int) string {
	if limit == 0 {
		return id + markers[kind]
	}
	return id + limitPrefix + strconv.Itoa(limit) + "-" + markers[kind]
}

// Downgraded returns the name of the read node that replaces one of a writer's nodes. It has the same number.
func Downgraded(writeNode string) string {
	c, _ := Parse(writeNode)
	number := writeNode[len(writeNode)-digits:]
	if c.Kind == KazooLock {
		return c.ID + markers[KazooReader] + number
	}
	return c.ID + downgradedPrefix + markers[Reader] + number
}

// A Contender is one acquisition in a directory.
type Contender struct {
	// Name is that of its first node.
	Name string
	// ID is the protection prefix of its nodes if Docent made them, and otherwise "".
	ID      string
	Number  int64
	Kind    Kind
	Permits int
	// Limit is the semaphore's limit in its name, or 0.
	Limit int
}

// Parse reads a node's name. It reports false for one that does not end in a sequence number.
func Parse(name string) (Contender, bool) {
	if len(name) < digits {
		return Contender{}, false
	}
	c := Contender{Name: name, Permits: 1}
	stem := name[:len(name)-digits]
	for _, digit := range []byte(name[len(stem):]) {
		if digit < '0' || digit > '9' {
			return Contender{}, false
		}
		c.Number = c.Number*10 + int64(digit-'0')
	}
	c.Kind = kindOf(stem)
	if c.Kind == Unknown {
		// Past 2^31 the server writes a minus sign between the marker and the digits.
		unsigned, negative := strings.CutSuffix(stem, "-")
		if negative && kindOf(unsigned) != Unknown {
			stem = unsigned
			c.Kind = kindOf(unsigned)
			c.Number = -c.Number
		}
	}
	prefix, docent := proto.Protection(stem)
	if docent {
		c.ID = prefix
	}
	switch {
	case c.Kind == Mutex && prefix == "":
		c.Kind = GoLock
	case c.Kind == Permit && docent:
		c.Limit = limitIn(stem[len(prefix):])
	}
	return c, c.Number <= math.MaxInt32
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

// limitIn reads the part of a permit's name that stands between its id and its number.
func limitIn(middle string) int {
	rest, found := strings.CutPrefix(middle, limitPrefix)
	if !found {
		return 0
	}
	limit, _ := strconv.Atoi(strings.TrimSuffix(rest, "-"+markers[Permit]))
	return max(limit, 0)
}

// Docent reports whether Docent made c's nodes.
func (c *Contender) Docent() bool { return c.ID != "" }

// WasWriter reports whether c is a reader that Docent made from a writer. Its node is then
// newer than its place in line.
func (c *Contender) WasWriter() bool {
	return c.Docent() && strings.HasPrefix(c.Name[len(c.ID):], downgradedPrefix)
}

// Exhausted reports whether c's number says nothing about order. At its maximum the
// server's counter repeats itself or goes negative.
func (c *Contender) Exhausted() bool { return c.Number < 0 || c.Number == math.MaxInt32 }

// List returns the contenders among a directory's children, in order.
func List(children []string) []Contender {
	var nodes []Contender
	for _, name := range children {
		if c, ok := Parse(name); ok {
			nodes = append(nodes, c)
		}
	}
	return InOrder(nodes)
}

// InOrder sorts nodes by number and joins those of one acquisition, in place. One transaction
// made them, so no other of Docent's is between them. But a node that was named by hand may be.
func InOrder(nodes []Contender) []Contender {
	if len(nodes) > longLine {
		presort(nodes)
	}
	slices.SortFunc(nodes, func(a, b Contender) int {
		if a.Number != b.Number {
			return cmp.Compare(a.Number, b.Number)
		}
		return cmp.Compare(a.Name, b.Name)
	})
	line := nodes[:0]
	var last *Contender // of Docent's
	for _, c := range nodes {
		switch {
		case !c.Docent():
			line = append(line, c)
		case last == nil || c.ID != last.ID:
			line = append(line, c)
			last = &line[len(line)-1]
		case c.Kind == Permit:
			last.Permits++
		}
	}
	return line
}

// longLine is the length beyond which presort saves time.
const longLine = 32

// presort leaves little for the real sort to do. It sorts keys made of a node's number and its
// index, which is several times quicker than sorting the nodes, and then moves each node once.
func presort(nodes []Contender) {
	keys := make([]uint64, len(nodes))
	for i := range nodes {
		keys[i] = uint64(nodes[i].Number)<<32 | uint64(i)
	}
	slices.Sort(keys)
	source := func(at int) int { return int(uint32(keys[at])) }
	for start := range nodes {
		// The moves form cycles. A place that has been filled becomes its own source.
		displaced := nodes[start]
		at := start
		for source(at) != start {
			from := source(at)
			nodes[at] = nodes[from]
			keys[at] = uint64(at)
			at = from
		}
		nodes[at] = displaced
		keys[at] = uint64(at)
	}
}
