package proto_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/proto"
)

func TestANewProtectionIsUniqueAndKnownAsDocents(t *testing.T) {
	const uuid = `[0-9a-f]{8}-[0-9a-f]{4}-8[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}`
	seen := map[string]bool{}
	for range 100 {
		prefix := proto.NewProtection()
		require.Regexp(t, `^_c_`+uuid+`-$`, prefix)
		require.False(t, seen[prefix])
		seen[prefix] = true

		found, docent := proto.Protection(prefix + "lock-0000000001")
		require.Equal(t, prefix, found)
		require.True(t, docent)
	}
	assert.Regexp(t, `^`+uuid+`$`, proto.NewUUID())
}

func TestOtherLibrariesNamesAreNotTakenForDocents(t *testing.T) {
	const curators = "_c_3f2504e0-4f89-41d3-9a0c-0305e82c3301-"
	for name, want := range map[string]string{
		curators + "lock-0000000001":                          curators,
		curators[:len(curators)-1]:                            "",
		"_c_3f2504e04f8981d39a0c0305e82c3301-lock-0000000001": "", // go-zookeeper's
		"_x_3f2504e0-4f89-81d3-9a0c-0305e82c3301-lock":        "",
		"": "",
	} {
		prefix, docent := proto.Protection(name)
		assert.Equal(t, want, prefix, name)
		assert.False(t, docent, name)
	}
}
