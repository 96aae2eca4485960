package session

import (
	"fmt"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/internal/proto"
)

// idleTidier returns a tidier that starts no goroutine.
func idleTidier() *tidier { return &tidier{running: true} }

func TestTheTidierGivesUpOnTheLongestOccupiedDirectories(t *testing.T) {
	tidy := idleTidier()
	start := time.Now()
	const made = 2 * mostOccupied
	for i := range made {
		path := fmt.Sprint("/", i)
		tidy.add(proto.Op{Path: path}, &Reply{Zxid: 1})
		tidy.dirs[path].lastUsed = start.Add(time.Duration(i))
	}
	leaves, _ := tidy.leaves()
	for _, c := range tidy.withAncestors(leaves) {
		assert.Empty(t, tidy.judge([]candidate{c}, []*Reply{{Result: proto.Result{Stat: &zk.Stat{Czxid: 1, NumChildren: 1}}}}, false))
	}
	tidy.busy()
	assert.LessOrEqual(t, len(tidy.dirs), mostOccupied)
	assert.Nil(t, tidy.dirs["/0"])
	assert.NotNil(t, tidy.dirs[fmt.Sprint("/", made-1)])
}

func TestAnIdleContainerIsLeftToTheServerUnlessThatWillNotDo(t *testing.T) {
	for name, tc := range map[string]struct {
		cversion int32
		hurry    bool
		removed  int
	}{
		"used":              {cversion: 2},
		"in a hurry":        {cversion: 2, hurry: true, removed: 2},
		"never had a child": {removed: 2},
	} {
		tidy := idleTidier()
		tidy.add(proto.Op{Path: "/a"}, &Reply{Zxid: 1})
		tidy.add(proto.Op{Path: "/a/lock", Flags: zk.FlagContainer}, &Reply{Zxid: 2})
		leaves, _ := tidy.leaves()
		readings := []*Reply{
			{Result: proto.Result{Stat: &zk.Stat{Czxid: 2, Cversion: tc.cversion}}},
			{Result: proto.Result{Stat: &zk.Stat{Czxid: 1, Cversion: 1, NumChildren: 1}}},
		}
		assert.Len(t, tidy.judge(tidy.withAncestors(leaves), readings, tc.hurry), tc.removed, name)
	}
}
