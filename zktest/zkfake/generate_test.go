package zkfake_test

import (
	"math/rand/v2"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/zktest"
	"github.com/docent-go/docent/zktest/internal/jute"
)

// A generator makes random requests about a few paths below root. Most are sound, so that the
// tree fills and empties, and the rest are wrong in every way that a server tells apart.
type generator struct {
	*rand.Rand
	root string
	// outside are paths beyond root that may be read, watched and deleted.
	outside []string
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) path() string {
	if g.oneIn(15) {
		return pick(g, "relative", "relative/a", "/"+g.root, g.root+"/", g.root+"//a", g.root+"/.", g.root+"/a/..",
			g.root+"/...", g.root+"/a\x00", g.root+"/\x01", g.root+"/\u0085", g.root+"/é", g.root+"/\ue000",
			g.root+"/\uf900", g.root+"/\ufff5")
	}
	return g.root + pick(g, "/a", "/a", "/a", "/b", "/b", "/ab", "/a/x", "/a/x", "/a/y", "/b/x", "/a/x/z",
		"/a/x0000000000", "/a/x0000000001")
}

// anyPath is for requests that cannot lock later requests out of the tree.
func (g *generator) anyPath() string {
	switch g.IntN(20) {
	case 0:
		return pick(g, g.outside...)
	case 1, 2:
		return g.root
	}
	return g.path()
}

func (g *generator) paths() []string {
	paths := make([]string, g.IntN(3))
	for i := range paths {
		paths[i] = g.anyPath()
	}
	return paths
}

func (g *generator) data() []byte { return pick(g, nil, []byte{}, []byte("one"), []byte("another")) }

func (g *generator) version() int32 { return pick[int32](g, -1, -1, -1, -1, 0, 0, 1, 2, -2) }

func (g *generator) acl() []zk.ACL {
	if !g.oneIn(4) {
		return openACL
	}
	var acl []zk.ACL
	for range pick(g, 0, 1, 1, 2, 2, 3) {
		entry := pick(g, openACL[0], openACL[0], zk.AuthACL(0)[0],
			zk.DigestACL(0, "ann", "secret")[0], zk.DigestACL(0, "bob", "secret")[0],
			zk.ACL{Scheme: "ip", ID: pick(g, "127.0.0.1", "127.9.9.9/8", "10.0.0.0/8")})
		if g.oneIn(10) {
			entry = pick(g, zk.ACL{Scheme: "world", ID: "me"}, zk.ACL{Scheme: "unknown", ID: "ann"},
				zk.ACL{Scheme: "digest", ID: pick(g, "ann", "ann:", ":x", "a:b:c", "a:b:")},
				zk.ACL{Scheme: "ip", ID: pick(g, "localhost", "1.2.3.4/33", "::1")})
		}
		entry.Perms = pick(g, zk.PermAll, zk.PermAll, g.Int32N(32))
		acl = append(acl, entry)
	}
	return acl
}

func (g *generator) createOp() zktest.Op {
	return pick(g, zktest.OpCreate, zktest.OpCreate, zktest.OpCreate2, zktest.OpCreate2, zktest.OpCreateContainer, zktest.OpCreateTTL)
}

// createFields leaves out the TTL flags on other opcodes and the reverse, and a container
// opcode with other flags. No client sends those, and some of them corrupt a real server.
func (g *generator) createFields(e jute.Encoder, op zktest.Op) jute.Encoder {
	path := g.path()
	if g.oneIn(100) {
		path += "😀" // Only a create has this, since Java garbles it in a reply.
	}
	e = e.Text(path).Buffer(g.data()).ACL(g.acl())
	switch {
	case op == zktest.OpCreateContainer:
		return e.Int32(zk.FlagContainer)
	case op == zktest.OpCreateTTL:
		return e.Int32(pick[int32](g, 5, 5, 6)).Int64(pick[int64](g, 1<<30, 1<<30, 1<<40-1, 1<<40, 1<<62, 0, -1))
	case g.oneIn(20):
		return e.Int32(pick[int32](g, -1, 7, zk.FlagContainer))
	}
	return e.Int32(pick[int32](g, 0, 0, 0, 0, 1, 1, 2, 3))
}

func (g *generator) fields(e jute.Encoder, op zktest.Op) jute.Encoder {
	switch op {
	case zktest.OpDelete, zktest.OpCheck:
		if g.oneIn(20) {
			return e.Text(pick(g, g.outside...)).Int32(g.version())
		}
		return e.Text(g.path()).Int32(g.version())
	case zktest.OpSetData:
		return e.Text(g.path()).Buffer(g.data()).Int32(g.version())
	case zktest.OpSetACL:
		return e.Text(g.path()).ACL(g.acl()).Int32(g.version())
	case zktest.OpExists, zktest.OpGetData, zktest.OpGetChildren, zktest.OpGetChildren2:
		return e.Text(g.anyPath()).Bool(!g.oneIn(3))
	case zktest.OpGetACL, zktest.OpSync, zktest.OpGetEphemerals, zktest.OpGetAllChildrenNumber:
		return e.Text(g.anyPath())
	case zktest.OpAddWatch:
		return e.Text(g.anyPath()).Int32(pick[int32](g, 0, 0, 1, 1, 1, 2))
	case zktest.OpRemoveWatches:
		return e.Text(g.anyPath()).Int32(pick[int32](g, 1, 2, 3, 3, 4))
	case zktest.OpAuth:
		return e.Int32(0).Text(pick(g, "digest", "digest", "ip")).Text(pick(g, "ann:secret", "bob:secret", "ann:wrong", "eve"))
	case zktest.OpMulti:
		for range g.IntN(5) {
			op := pick(g, g.createOp(), g.createOp(), zktest.OpDelete, zktest.OpSetData, zktest.OpCheck)
			e = g.fields(inMulti(e, op), op)
		}
		return endMulti(e)
	case zktest.OpMultiRead:
		for range g.IntN(5) {
			op := pick(g, zktest.OpGetData, zktest.OpGetChildren)
			e = g.fields(inMulti(e, op), op)
		}
		return endMulti(e)
	case zktest.OpPing:
		return e
	}
	return g.createFields(e, op)
}

// request returns a request that leaves the connection open.
func (g *generator) request() (zktest.Op, []byte) {
	write := pick(g, g.createOp(), g.createOp(), g.createOp(), zktest.OpDelete, zktest.OpDelete,
		zktest.OpSetData, zktest.OpSetACL, zktest.OpMulti, zktest.OpMulti)
	other := pick(g, zktest.OpExists, zktest.OpExists, zktest.OpGetData, zktest.OpGetData, zktest.OpGetChildren,
		zktest.OpGetChildren2, zktest.OpGetACL, zktest.OpSync, zktest.OpPing, zktest.OpGetEphemerals,
		zktest.OpGetAllChildrenNumber, zktest.OpMultiRead, zktest.OpAddWatch, zktest.OpRemoveWatches, zktest.OpAuth)
	op := pick(g, write, other)
	frame := g.fields(header(op), op)
	body := len(frame) - len(header(op))
	if body > 0 && op != zktest.OpAuth && g.oneIn(40) {
		frame = frame[:len(frame)-1-g.IntN(body)]
	}
	return op, frame
}

// fatalBytes returns something on which a server hangs up, with its length.
func (g *generator) fatalBytes() []byte {
	const unknownOp = 77
	framed := jute.Encoder{}.Buffer
	return pick(g,
		framed(header(zktest.OpAuth).Int32(0).Text("unknown").Text("ann")),
		framed(header(zktest.OpAuth).Int32(0)),
		framed(header(unknownOp)),
		framed([]byte{0, 0, 0, 1}),
		jute.Encoder{}.Int32(-5),
		jute.Encoder{}.Int32(1<<20),
	)
}
