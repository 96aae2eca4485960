package zktest

import (
	"hash/adler32"
	"maps"
	"path"
	"slices"
	"strings"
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
	e := encoder("ZKSN").int32(2).int64(-1) // magic, version, database
	e = e.int32(0).int32(0)                 // no sessions, no ACLs
	// Sorting puts parents first. The root is stored under the empty name.
	for _, dir := range slices.Sorted(maps.Keys(counters)) {
		e = e.string(strings.TrimSuffix(dir, "/")).string("").int64(openACL)
		e = e.int64(0).int64(0).int64(0).int64(0)    // czxid, mzxid, ctime, mtime
		e = e.int32(0).int32(counters[dir]).int32(0) // version, cversion, aversion
		e = e.int64(0).int64(0)                      // owner, pzxid
	}
	e = e.string(endMark)
	return e.int64(int64(adler32.Checksum(e))).string(endMark)
}
