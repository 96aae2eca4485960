package line

import (
	"slices"

	"github.com/docent-go/docent/internal/wire"
)

// askGate looks for other libraries' waiters at a semaphore's gate, on behalf of the local
// waiters that have not looked yet. Only those behind another library's permit need to: the
// first at the gate makes its permit and then waits, so one who has not made it yet will
// find ours ahead of its own, and those will be admitted without it.
func (v *view) askGate() {
	var askers []*ticket
	foreign := false
	for _, e := range v.entries {
		foreign = foreign || e.id == ""
		if t := e.local; foreign && t != nil && t.state == waiting && t.claim.Gate != nil && !t.gateAsked {
			t.gateAsked, askers = true, append(askers, t)
		}
	}
	if askers == nil {
		return
	}
	v.engine.send(&wire.Call{Op: wire.Op{Kind: wire.Children, Path: askers[0].claim.Gate.dir}}, func(r *wire.Reply) {
		gated := slices.ContainsFunc(r.Children, func(name string) bool {
			c, ok := parseName(name)
			return ok && c.id == ""
		})
		for _, t := range askers {
			if t.gated = gated; v.engine.broken(r) {
				t.gateAsked = false
			} else if err := wire.IgnoreMissing(r.Err); err != nil && t.state == waiting {
				t.fail(err)
			}
			t.drive()
		}
		v.advance()
	})
}
