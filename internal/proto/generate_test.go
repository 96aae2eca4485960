package proto_test

import (
	"slices"
	"time"

	"github.com/go-zookeeper/zk"
	"pgregory.net/rapid"

	"github.com/docent-go/docent/internal/proto"
)

// An exchange is a request that go-zookeeper can send, and a reply that a server could give.
type exchange struct {
	request proto.Request
	code    proto.Code
	body    []byte
}

var (
	someName = rapid.StringMatching(`[a-z0-9_é世 -]{1,12}`)
	somePath = rapid.StringMatching(`(/[a-z0-9_é世 -]{1,12}){1,4}`)
	// someData is never nil, which go-zookeeper sends as null and this codec as empty.
	someData = rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, 300), func(b []byte) []byte { return append([]byte{}, b...) })
	someACL  = rapid.SliceOfN(rapid.Make[zk.ACL](), 0, 3)
	someStat = rapid.Map(rapid.Make[zk.Stat](), statRecord)

	// someRefusal has the codes for which go-zookeeper has an error, but for NoNode, which its Exists hides.
	someRefusal = rapid.SampledFrom([]proto.Code{
		proto.BadArguments, proto.APIError, proto.NoAuth, proto.BadVersion, proto.NoChildrenForEphemerals,
		proto.NodeExists, proto.NotEmpty, proto.SessionExpired, proto.InvalidACL, proto.AuthFailed, proto.SessionMoved,
	})

	libraryKinds = []proto.Kind{
		proto.Get, proto.Exists, proto.Children, proto.GetACL, proto.Sync, proto.Auth,
		proto.Create, proto.Set, proto.Delete, proto.SetACL, proto.Multi,
	}
	stepOpcodes = map[proto.Kind]int32{proto.Create: stepCreate, proto.Set: stepSet, proto.Delete: stepDelete, proto.Check: stepCheck}
)

func someExchange(kind proto.Kind) *rapid.Generator[exchange] {
	return rapid.Custom(func(t *rapid.T) exchange {
		var e exchange
		if kind == proto.Multi {
			e = drawMulti(t)
		} else {
			e.request = single(drawOp(t, kind, zk.FlagPersistentSequentialWithTTL))
			e.request.Watch = rapid.Bool().Draw(t, "watch")
			e.body = drawBody(t, e.request.Op)
		}
		if rapid.IntRange(0, 4).Draw(t, "outcome") == 4 {
			e.code = someRefusal.Draw(t, "code")
			e.body = nil
		}
		return e
	})
}

// drawOp fills in every field, since those that a kind does not use must have no effect.
func drawOp(t *rapid.T, kind proto.Kind, lastFlag int32) proto.Op {
	return proto.Op{
		Kind:    kind,
		Path:    somePath.Draw(t, "path"),
		Data:    someData.Draw(t, "data"),
		ACL:     someACL.Draw(t, "acl"),
		Flags:   rapid.Int32Range(0, lastFlag).Draw(t, "flags"),
		Version: rapid.Int32().Draw(t, "version"),
		TTL:     time.Duration(rapid.Int64Min(0).Draw(t, "ttl")),
	}
}

func drawBody(t *rapid.T, op proto.Op) []byte {
	stat := someStat.Draw(t, "stat")
	switch op.Kind {
	case proto.Get:
		if rapid.Bool().Draw(t, "null") {
			return slices.Concat(ints(-1), stat)
		}
		return slices.Concat(sized(someData.Draw(t, "data")), stat)
	case proto.Exists, proto.Set, proto.SetACL:
		return stat
	case proto.Children:
		return slices.Concat(nameList(rapid.SliceOf(someName).Draw(t, "children")...), stat)
	case proto.GetACL:
		return slices.Concat(aclList(someACL.Draw(t, "acl")), stat)
	case proto.Sync:
		return sized(op.Path)
	case proto.Create:
		sequential := []int32{zk.FlagSequence, zk.FlagEphemeralSequential, zk.FlagPersistentSequentialWithTTL}
		if slices.Contains(sequential, op.Flags) {
			return sized(op.Path + rapid.StringMatching(`[0-9]{10}`).Draw(t, "number"))
		}
		return sized(op.Path)
	default:
		return nil
	}
}

// drawMulti leaves out container and TTL creates, which go-zookeeper cannot put in a transaction.
func drawMulti(t *rapid.T) exchange {
	kinds := rapid.SampledFrom([]proto.Kind{proto.Create, proto.Set, proto.Delete, proto.Check})
	steps := rapid.IntRange(0, 6).Draw(t, "steps")
	failing := rapid.IntRange(0, 2*steps).Draw(t, "failing step")
	e := exchange{request: batch(proto.Multi)}
	for i := range steps {
		op := drawOp(t, kinds.Draw(t, "kind"), zk.FlagEphemeralSequential)
		e.request.Ops = append(e.request.Ops, op)
		switch {
		case failing >= steps:
			e.body = append(e.body, stepResult(stepOpcodes[op.Kind], drawBody(t, op))...)
		case i < failing:
			e.body = append(e.body, failedStep(proto.OK)...)
		case i == failing:
			e.body = append(e.body, failedStep(someRefusal.Draw(t, "code"))...)
		default:
			e.body = append(e.body, failedStep(proto.Skipped)...)
		}
	}
	e.body = append(e.body, endOfBatch...)
	return e
}
