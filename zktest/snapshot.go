package zktest

import (
	"hash/adler32"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/docent-go/docent/zktest/internal/jute"
)

// snapshot returns a snapshot file with the given directories and sequence
// counters. A node's counter is its stored cversion.
func snapshot(sequences map[string]int32) []byte {
	counters := map[string]int32{"/": 0, "/zookeeper": 0, "/zookeeper/config": 0, "/zookeeper/quota": 0}
	for dir, next := range sequences {
		dir = path.Join("/", strings.TrimSpace(dir))
		counters[dir] = next
		for ; dir != "/"; dir = path.Dir(dir) {
			if _, known := counters[path.Dir(dir)]; !known {
				counters[path.Dir(dir)] = 0
			}
		}
	}

	const openACL, endMark = -1, "/"
	e := jute.Encoder("ZKSN").Int32(2).Int64(-1) // magic, version, database
	e = e.Int32(0).Int32(0)                      // no sessions, no ACLs
	// Sorting puts parents first. The root is stored under the empty name.
	for _, dir := range slices.Sorted(maps.Keys(counters)) {
		e = e.Text(strings.TrimSuffix(dir, "/")).Text("").Int64(openACL)
		e = e.Int64(0).Int64(0).Int64(0).Int64(0)    // czxid, mzxid, ctime, mtime
		e = e.Int32(0).Int32(counters[dir]).Int32(0) // version, cversion, aversion
		e = e.Int64(0).Int64(0)                      // owner, pzxid
	}
	e = e.Text(endMark)
	return e.Int64(int64(adler32.Checksum(e))).Text(endMark)
}
