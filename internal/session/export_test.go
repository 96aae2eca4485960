package session

import (
	"context"
	"testing"
)

// SetLookUp replaces the resolver for a test, which must not be parallel.
func SetLookUp(t *testing.T, fn func(ctx context.Context, host string) ([]string, error)) {
	usual := lookUpHost
	t.Cleanup(func() { lookUpHost = usual })
	lookUpHost = fn
}
