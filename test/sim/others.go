package main

import (
	"fmt"
	"strconv"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/line/machine"
	"github.com/docent-go/docent/internal/zkmodel"
)

// Other libraries make the nodes that Curator makes, and enter by its rules. They see the
// committed tree directly, since it is Docent that is being judged.

// A stranger is one turn of another library at a lock.
type stranger struct {
	*guest
	name     string
	lock     *lock
	attempts []*attempt
}

func (w *world) planOtherLibraries() {
	for i := range w.others {
		w.busy++
		w.clock.After(w.upTo(4*w.rest), func() {
			w.busy--
			s := &stranger{name: "curator" + strconv.Itoa(i+1), lock: pick(w.random, w.locks...)}
			s.guest = w.visit(func(*guest) { s.takeTurn() })
			s.onEnd = s.leaveLines
		})
	}
}

func (s *stranger) takeTurn() {
	w := s.world
	l := s.lock
	switch {
	case l.recipe == mutex && w.oneIn(4):
		s.store(l.path)
	case l.recipe == semaphore && w.oneIn(8):
		s.store(l.permitsDir())
	case l.recipe == mutex && w.oneIn(4):
		// This is the lock of a library whose names Docent does not know.
		s.join(machine.Claim{Dir: l.path, Kind: contender.Unknown}, s.name+"-", "", s.hold)
	case l.recipe == mutex:
		s.join(machine.Claim{Dir: l.path, Kind: contender.Mutex}, w.newID('4'), "lock-", s.hold)
	case l.recipe == readWriteLock && w.oneIn(3):
		s.join(machine.Claim{Dir: l.path, Kind: contender.Reader}, w.newID('4'), "__READ__", s.hold)
	case l.recipe == readWriteLock:
		s.join(machine.Claim{Dir: l.path, Kind: contender.Writer}, w.newID('4'), "__WRIT__", pick(w.random, s.hold, s.downgrade))
	case l.recipe == semaphore:
		s.join(machine.Claim{Dir: l.gateDir(), Kind: contender.Mutex}, w.newID('4'), "lock-", s.takePermit)
	default:
		s.leave()
	}
}

// store makes an ordinary node whose name ends like a contender's.
func (s *stranger) store(dir string) {
	path := fmt.Sprintf("%s/backup-%010d", dir, s.world.random.IntN(8))
	s.send(zkmodel.Request{Op: zkmodel.OpCreate, Path: path, ACL: openACL}, func(*zkmodel.Reply) { s.leave() })
}

// join makes a node, and calls granted when that is admitted.
func (s *stranger) join(claim machine.Claim, id, marker string, granted func(*attempt)) {
	w := s.world
	w.note(s.name, describeClaim(&claim)...)
	a := w.lineOf(claim.Dir, s.lock).newAttempt(s.name, claim, nil)
	a.id = id
	a.onOutcome = func(error) { granted(a) }
	w.attempts[id] = a
	s.attempts = append(s.attempts, a)
	for _, create := range directories(claim.Dir) {
		s.send(modelOp(&create), func(*zkmodel.Reply) {})
	}
	s.create(claim.Dir+"/"+id+marker, zk.FlagEphemeralSequential, func() {})
}

func (s *stranger) create(path string, flags int32, then func()) {
	s.change(zkmodel.Request{Op: zkmodel.OpCreate, Path: path, ACL: openACL, Flags: flags}, then)
}

func (s *stranger) delete(path string) {
	s.change(zkmodel.Request{Op: zkmodel.OpDelete, Path: path, Version: zkmodel.AnyVersion}, func() {})
}

// change sends a write. If that fails, the turn is over.
func (s *stranger) change(write zkmodel.Request, then func()) {
	s.send(write, func(reply *zkmodel.Reply) {
		if reply.Code == zkmodel.OK {
			then()
		} else {
			s.leave()
		}
	})
}

// enterIfAdmitted grants another library's attempt the moment that the committed tree admits it.
func (a *attempt) enterIfAdmitted() {
	first := a.firstNode()
	if a.state != waiting || first < 0 || !a.admitted(a.line.nodes[:first]) {
		return
	}
	w := a.line.world
	w.note(a.name, "is GRANTED in", a.line.dir)
	w.counts["grants to other libraries"]++
	a.judgeGrant(0)
	a.state = holding
	w.clock.After(w.about(w.roundTrip()), func() {
		if a.state == holding {
			a.onOutcome(nil)
		}
	})
}

func (s *stranger) hold(*attempt) { s.world.clock.After(s.world.pause(), s.leave) }

// downgrade makes a read node with the write node's number, and then deletes the write node.
func (s *stranger) downgrade(a *attempt) {
	write := a.line.nodes[a.firstNode()]
	s.create(fmt.Sprintf("%s/%s__READ__%010d", a.line.dir, a.id, write.number), zk.FlagEphemeral, func() {
		s.world.note(s.name, "downgrades")
		a.downgraded = true
		s.delete(a.line.dir + "/" + write.name)
		s.hold(a)
	})
}

// takePermit keeps the gate until its permit is admitted.
func (s *stranger) takePermit(gate *attempt) {
	l := s.lock
	gateNode := gate.line.dir + "/" + gate.line.nodes[gate.firstNode()].name
	claim := machine.Claim{Dir: l.permitsDir(), Kind: contender.Permit, Permits: 1, Limit: l.limit}
	s.join(claim, s.world.newID('4'), "lease-", func(permit *attempt) {
		gate.setState(left)
		s.delete(gateNode)
		s.hold(permit)
	})
}

func (s *stranger) leaveLines() {
	s.world.note(s.name, "leaves")
	for _, a := range s.attempts {
		a.setState(left)
	}
}
