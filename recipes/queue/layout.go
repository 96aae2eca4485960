package queue

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/recipes/internal/znode"
)

// A kind is one of Curator's layouts. An item's name is a stem and a sequence number.
type kind uint8

const (
	fifo kind = iota
	simple
	byPriority
	byTime
	withID
)

const sequenceSize = 10

func (k kind) prefix() string {
	if k == simple {
		return "qn-"
	}
	return "queue-"
}

// overtakes reports whether a new item can sort ahead of older ones.
func (k kind) overtakes() bool { return k == byPriority || k == byTime }

// items removes foreign children from names.
func (k kind) items(names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, k.prefix()) })
}

func priorityStem(priority int32) string {
	sign := 1
	if priority < 0 {
		sign = 0
	}
	return fmt.Sprintf("queue-%d%08X", sign, uint32(priority))
}

func delayStem(due time.Time) string {
	return fmt.Sprintf("queue-|%08X|", max(due.Add(time.Millisecond-1).UnixMilli(), 1))
}

// idStem refuses what Curator would replace by "_", since that makes one id of several.
func idStem(id string) (string, error) {
	if id == "" || strings.ContainsAny(id, "/|") {
		return "", znode.BadArgument("the id %q is empty, or has a slash or a bar", id)
	}
	stem := "queue-|" + id + "|"
	if _, err := proto.CleanPath("/" + stem); err != nil {
		return "", fmt.Errorf("the id %q: %w", id, err)
	}
	return stem, nil
}

// An entry is an item's name, with what it sorts by.
type entry struct {
	name string
	due  int64 // in Unix milliseconds
	rank string
}

func (k kind) entry(name string) entry {
	e := entry{name: name, rank: name[len(k.prefix()):]}
	if k == byTime || k == withID {
		e.rank = e.rank[strings.LastIndexByte(e.rank, '|')+1:]
	}
	if k == byTime {
		e.due, _ = strconv.ParseInt(e.label(), 16, 64) // As in Curator, a name without a time is due.
	}
	return e
}

func (e entry) compare(other entry) int {
	if c := cmp.Or(cmp.Compare(e.due, other.due), strings.Compare(e.rank, other.rank)); c != 0 {
		return c
	}
	return strings.Compare(e.name, other.name)
}

// label returns what stands between the bars of the name.
func (e entry) label() string {
	_, rest, _ := strings.Cut(e.name, "|")
	label, _, _ := strings.Cut(rest, "|")
	return label
}

// requeueStem returns the stem under which an item goes behind those that are ready.
func (k kind) requeueStem(e entry) string {
	if k == byTime {
		return delayStem(time.Now())
	}
	return e.name[:max(len(e.name)-sequenceSize, len(k.prefix()))]
}

func (k kind) message(e entry, data []byte) Message {
	m := Message{Data: data}
	switch stem := len("queue-100000000"); {
	case k == withID:
		m.ID = e.label()
	case k == byTime:
		m.Due = time.UnixMilli(e.due)
	case k == byPriority && len(e.name) >= stem+sequenceSize:
		bits, _ := strconv.ParseUint(e.name[stem-8:stem], 16, 32)
		m.Priority = int32(bits)
	}
	return m
}

// Curator's encoding of a node: a version, each payload after a mark and its length, and an end mark.
const (
	formatVersion = "\x00\x01\x00\x01"
	payloadMark   = 1
	endMark       = 2
)

var errEncoding = errors.New("the data is not in the encoding of Curator's queues")

// encode takes exactly one payload for a simple queue.
func (k kind) encode(payloads ...[]byte) []byte {
	if k == simple {
		return payloads[0]
	}
	data := []byte(formatVersion)
	for _, payload := range payloads {
		data = append(binary.BigEndian.AppendUint32(append(data, payloadMark), uint32(len(payload))), payload...)
	}
	return append(data, endMark)
}

func (k kind) decode(data []byte) (payloads [][]byte, err error) {
	if k == simple {
		return [][]byte{data}, nil
	}
	if len(data) < len(formatVersion) || string(data[:len(formatVersion)]) != formatVersion {
		return nil, errEncoding
	}
	const header = 1 + 4
	for data = data[len(formatVersion):]; len(data) >= header && data[0] == payloadMark; {
		size := binary.BigEndian.Uint32(data[1:])
		if data = data[header:]; uint64(size) > uint64(len(data)) {
			return nil, errEncoding
		}
		payloads, data = append(payloads, data[:size:size]), data[size:]
	}
	if len(data) == 0 || data[0] != endMark {
		return nil, errEncoding
	}
	return payloads, nil
}
