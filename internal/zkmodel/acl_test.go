package zkmodel_test

import (
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/internal/zkmodel"
)

func TestOnlyAnAdministratorSeesPasswordHashes(t *testing.T) {
	c := newWorld(t, 1).open(0, time.Minute)
	acl := append(zk.DigestACL(zk.PermAll, "ann", "secret"), zk.WorldACL(zk.PermRead)...)
	c.must(&zkmodel.Request{Op: zkmodel.OpCreate, Path: "/a", ACL: acl})
	assert.Equal(t, "ann:x", c.must(&zkmodel.Request{Op: zkmodel.OpGetACL, Path: "/a"}).ACL[0].ID)

	c.must(&zkmodel.Request{Op: zkmodel.OpAuth, Scheme: "digest", Data: []byte("ann:secret")})
	assert.Equal(t, acl, c.must(&zkmodel.Request{Op: zkmodel.OpGetACL, Path: "/a"}).ACL)
}
