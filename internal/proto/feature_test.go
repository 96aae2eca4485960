package proto_test

import (
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/internal/proto"
)

func TestARequestNeedsTheRarestOfItsFeatures(t *testing.T) {
	box := creation("/a", zk.FlagContainer)
	expiring := creation("/a", zk.FlagPersistentSequentialWithTTL)
	for name, requests := range map[string][]proto.Request{
		"basic":     {single(creation("/a", zk.FlagEphemeralSequential)), batch(proto.Multi), oneSet},
		"container": {single(box), batch(proto.Multi, on(proto.Check, "/"), box)},
		"TTL":       {single(expiring), batch(proto.Multi, box, expiring), batch(proto.Multi, expiring, box)},
		"removal":   {single(on(proto.RemoveWatches, "/a"))},
		"batched":   {oneGet},
		"recursive": {single(on(proto.WatchTree, "/a"))},
		"ephemeral": {single(on(proto.Ephemerals, "/"))},
	} {
		for _, r := range requests {
			assert.Contains(t, r.Needs().String(), name)
		}
	}
}
