package workload

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/group"
)

// startGroup makes every client a member that keeps changing its payload. In the end each
// must see all the others, with their last payloads.
func startGroup(t *testing.T, s Stage) (run, verify func(context.Context)) {
	var members []*group.Member
	for i, c := range s.Clients {
		m := testkit.Must(group.Join(t.Context(), c, s.Root+"/members", fmt.Sprint(i), []byte("0")))(t)
		t.Cleanup(func() { _ = m.Close() })
		members = append(members, m)
	}
	var last []int
	run = func(ctx context.Context) {
		last = keepSetting(ctx, t, s, func(ctx context.Context, i, number int) error {
			payload := fmt.Append(nil, number)
			err := members[i].SetPayload(ctx, payload)
			if seen, present := members[i].Members()[members[i].ID()]; present && err == nil {
				assert.Equal(t, payload, seen, "a member's view of its own write")
			}
			return err
		})
	}
	verify = func(ctx context.Context) {
		want := map[string][]byte{}
		for i, m := range members {
			want[m.ID()] = fmt.Append(nil, last[i])
		}
		for _, m := range members {
			reaches(ctx, t, want, "the view of member "+m.ID(), m.Members)
			assert.NoError(t, m.Close())
			delete(want, m.ID())
		}
	}
	return run, verify
}
