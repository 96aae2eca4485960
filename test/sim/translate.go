package main

import (
	"fmt"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/wire"
	"github.com/docent-go/docent/internal/zkmodel"
)

// The line speaks in wire's types and the ensemble in its own. In production, frames stand between the two.

var opcodes = map[wire.Kind]zkmodel.Op{
	wire.Get: zkmodel.OpGetData, wire.Exists: zkmodel.OpExists, wire.Children: zkmodel.OpGetChildren2,
	wire.Create: zkmodel.OpCreate, wire.Set: zkmodel.OpSetData, wire.Delete: zkmodel.OpDelete, wire.Multi: zkmodel.OpMulti,
}

var errorsByCode = map[zkmodel.Code]error{
	zkmodel.OK: nil, zkmodel.NoNode: zk.ErrNoNode, zkmodel.NoAuth: zk.ErrNoAuth,
	zkmodel.BadVersion: zk.ErrBadVersion, zkmodel.NodeExists: zk.ErrNodeExists,
}

func modelRequest(call *wire.Call) *zkmodel.Request {
	r := modelOp(&call.Op)
	r.Watch = call.Watch
	for i := range call.Ops {
		r.Ops = append(r.Ops, modelOp(&call.Ops[i]))
	}
	return &r
}

func modelOp(op *wire.Op) zkmodel.Request {
	r := zkmodel.Request{Op: opcodes[op.Kind], Path: op.Path, Data: op.Data, ACL: op.ACL, Flags: op.Flags, Version: op.Version}
	if op.Flags == zk.FlagContainer {
		r.Op = zkmodel.OpCreateContainer
	}
	return r
}

// codeOf returns a reply's code, which for a multi is that of the operation that failed.
func codeOf(reply *zkmodel.Reply) zkmodel.Code {
	for i := range reply.Results {
		if code := reply.Results[i].Code; code != zkmodel.OK {
			return code
		}
	}
	return reply.Code
}

func wireReply(reply *zkmodel.Reply) *wire.Reply {
	err, known := errorsByCode[codeOf(reply)]
	if !known {
		panic(fmt.Sprintf("the line has caused the error code %d", codeOf(reply)))
	}
	r := &wire.Reply{Err: err, Zxid: reply.Zxid}
	if err != nil {
		return r
	}
	r.Path = reply.Path
	r.Data = reply.Data
	r.Stat = &reply.Stat
	r.Children = reply.Children
	for i := range reply.Results {
		r.Results = append(r.Results, zk.MultiResponse{String: reply.Results[i].Path})
	}
	return r
}

// pathOf returns the path of a call's first operation.
func pathOf(call *wire.Call) string {
	if len(call.Ops) > 0 {
		return call.Ops[0].Path
	}
	return call.Path
}

func describe(r *wire.Reply) string {
	switch {
	case r.Err != nil:
		return r.Err.Error()
	case len(r.Children) > 0:
		return strings.Join(r.Children, " ")
	}
	return "ok"
}
