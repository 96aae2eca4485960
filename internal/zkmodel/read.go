package zkmodel

import (
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"
)

// read answers a request that is no transaction, from this server's own tree
// [FinalRequestProcessor]. Reads do not validate their paths: a bad one is just not found.
func (s *server) read(c *call) Code {
	r := c.Request
	if r.Malformed {
		return MarshallingError
	}
	switch r.Op {
	case OpPing:
	case OpSync:
		c.Path = r.Path
	case OpExists:
		return s.exists(c)
	case OpGetData, OpGetChildren, OpGetChildren2, OpGetACL, OpGetAllChildrenNumber:
		code := s.readNode(r, c.logins, &c.Result)
		if code == OK && r.Watch {
			s.watchAfterRead(c.conn, r)
		}
		return code
	case OpMultiRead:
		s.multiRead(c)
	case OpGetEphemerals:
		s.getEphemerals(c)
	case OpSetWatches, OpSetWatches2:
		s.restoreWatches(c.conn, r.Watches)
	case OpAddWatch:
		return s.addWatch(c.conn, r)
	case OpRemoveWatches:
		return s.removeWatches(c.conn, r)
	}
	return OK
}

// exists is the only read that can watch a missing node.
func (s *server) exists(c *call) Code {
	r := c.Request
	if strings.Contains(r.Path, "\x00") {
		return BadArguments
	}
	if r.Watch {
		s.dataWatches.add(r.Path, c.conn, oneShot)
	}
	n := s.tree.find(r.Path)
	if n == nil {
		return NoNode
	}
	c.Stat = n.stat()
	return OK
}

func (s *server) readNode(r *Request, logins logins, result *Result) Code {
	n := s.tree.find(r.Path)
	if n == nil {
		return NoNode
	}
	permissions := int32(zk.PermRead)
	if r.Op == OpGetACL {
		permissions |= zk.PermAdmin
	}
	if !logins.may(permissions, n.acl) {
		return NoAuth
	}
	switch r.Op {
	case OpGetData:
		result.Data = n.data
		result.Stat = n.stat()
	case OpGetChildren:
		result.Children = n.childNames()
	case OpGetChildren2:
		result.Children = n.childNames()
		result.Stat = n.stat()
	case OpGetAllChildrenNumber:
		n.walk(func(*node) { result.Count++ })
	case OpGetACL:
		result.ACL = n.acl
		if !logins.may(zk.PermAdmin, n.acl) {
			result.ACL = withoutHashes(n.acl)
		}
		result.Stat = n.stat()
	}
	return OK
}

// multiRead sets no watches, and each of its operations fails by itself.
func (s *server) multiRead(c *call) {
	c.Results = make([]Result, len(c.Request.Ops))
	for i := range c.Results {
		r := &c.Request.Ops[i]
		result := &c.Results[i]
		result.Op = r.Op
		result.Code = s.readNode(r, c.logins, result)
		if result.Code != OK {
			result.Op = OpError
		}
	}
}

// getEphemerals takes its path as a prefix of text, not of whole names.
func (s *server) getEphemerals(c *call) {
	c.Children = slices.DeleteFunc(s.tree.ephemerals(c.conn.session.id), func(path string) bool {
		return !strings.HasPrefix(path, c.Request.Path)
	})
}
