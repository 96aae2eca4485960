package store

import (
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAddressesAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string][]string{
		" REDIS://Cache/ ":                {"redis://cache:6379"},
		"redis://a:1/2, rediss://b ,c:3,": {"redis://a:1/2", "rediss://b:6379", "redis://c:3"},
		"etcd://[::1],b:02379":            {"etcd://[::1]:2379", "etcd://b:2379"},

		"\ufeff\"redis://a/1\"\r\n":       {"redis://a:6379/1"},
		`["etcd://a:1", "etcd://b:2"]`:    {"etcd://a:1", "etcd://b:2"},
		"- etcd://a:1 # old\n- b:2":       {"etcd://a:1", "etcd://b:2"},
		"etcd://a:1;b:2;":                 {"etcd://a:1", "etcd://b:2"},
		"etcd://u:p@a:1,u:p@b:2":          {"etcd://u:p@a:1", "etcd://u:p@b:2"},
		"redis://:p;=@q@a;redis://:r@b/1": {"redis://:p;=%40q@a:6379", "redis://:r@b:6379/1"},
	} {
		c, err := Settings{Server: text, SessionTimeout: time.Second}.Check()
		require.NoError(t, err, text)
		var got []string
		for _, u := range c.endpoints {
			got = append(got, u.String())
		}
		assert.Equal(t, want, got)
	}
}

func TestMistakesAreNamedAndSecretsAreNot(t *testing.T) {
	for _, c := range []struct {
		Settings
		want string
	}{
		{Settings{Server: "redis://a,A:6379"}, "listed twice"},
		{Settings{Server: "redis://a,etcd://b"}, "server 2 is not a redis://"},
		{Settings{Server: "redis://a:99999"}, "no valid port"},
		{Settings{Server: "redis://a/locks"}, "database number"},
		{Settings{Server: "etcd://a/locks"}, "nothing may follow"},
		{Settings{Server: "consul://a"}, "unknown scheme"},
		{Settings{Server: "redis://a", SASL: true}, "--sasl needs ZooKeeper"},
		{Settings{Server: "etcd://a", ACL: "open"}, "--acl needs ZooKeeper"},
		{Settings{Server: "redis://a?password=hunter2"}, "no parameters"},
		{Settings{Server: "redis://:hunter2/x@a"}, "%XX"},
		{Settings{Server: "redis://:hunter2#x@a"}, "%XX"},
		{Settings{Server: "redis://:hunter2%@a"}, "%XX"},
		{Settings{Server: "redis://alice:12,hunter2@a"}, "rest of a password"},
		{Settings{Server: "redis://:p@hunter2,x:y@a"}, "rest of a password"},
		{Settings{Server: "etcd://alice:p@hunter2 #x@a"}, "%XX"},
		{Settings{Server: "redis://:hunter2?@a"}, "%XX"},
		{Settings{Server: "redis://a:6379,password=hunter2"}, "server 2 takes no parameters"},
		{Settings{Server: "redis://a;password=hunter2"}, "server 2 takes no parameters"},
		{Settings{Server: "redis://alice:hunter2"}, "not of the form"},
		{Settings{Server: "redis://a,hunter2!"}, "server 2 is not host"},
		{Settings{Server: "redis://hunter2@a"}, "needs a password"},
		{Settings{Server: "a/app?password=hunter2"}, "no parameters"},
		{Settings{Server: "alice:hunter2"}, "no valid port"},
		{Settings{Server: "a/app b/app"}, "the chroot has a space"},
		{Settings{Server: "alice:hunter2/x@a"}, "no credentials"},
		{Settings{Server: "a", User: "alice:hunter2"}, "a name alone"},
		{Settings{Server: "a", User: "alice", PasswordFile: "hunter2"}, "no such file"},
		{Settings{Server: "a", User: "alice"}, "needs a password"},
		{Settings{Server: "a", Password: "hunter2"}, "needs --user"},
		{Settings{Server: "a", SASL: true}, "--sasl needs --user"},
		{Settings{Server: "a", CertFile: "-----BEGIN hunter2"}, "not its content"},
		{Settings{Server: "a", KeyFile: "key.pem"}, "needs --tls-cert"},
		{Settings{Server: "a", CAFile: "config.go"}, "no PEM certificate"},
		{Settings{Server: "a", ACL: "Private"}, "needs --user"},
		{Settings{Server: "a", ACL: "digest:alice:hunter2"}, "scheme:id:rights"},
	} {
		c.SessionTimeout = time.Second
		_, err := c.Check()
		if assert.ErrorContains(t, err, c.want, "%+v", c.Settings) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

// A password with any two separators in it is read whole or refused. No part of it becomes a server.
func TestNoPartOfAPasswordIsDialled(t *testing.T) {
	marks := []string{"", ",", " ", ";", "\n", "/", "@", ":", "#", " #", "?", `"`, "'", "[", "]", "=", ":1,", "@x,"}
	for _, start := range []string{"redis://:", "redis://alice:", "etcd://alice:"} {
		for _, first := range marks {
			for _, second := range marks {
				password := "12" + first + "hunter" + second + "two"
				c, err := Settings{Server: start + password + "@a:1", Password: "other", SessionTimeout: time.Second}.Check()
				if err != nil {
					require.NotContains(t, err.Error(), "hunter")
					continue
				}
				require.Len(t, c.endpoints, 1, password)
				_, got := c.at(c.endpoints[0])
				require.Equal(t, password, got)
				require.Equal(t, "a:1", c.endpoints[0].Host)
			}
		}
	}
}

func TestOnlyTheCleanAddressIsKeptToShow(t *testing.T) {
	c, err := Settings{Server: `"zk://a, b/app" # password hunter2`, SessionTimeout: time.Second}.Check()
	require.NoError(t, err)
	assert.Equal(t, "a:2181,b:2181/app", c.servers)

	_, err = c.Path("zk://alice:hunter2@a/app")
	require.ErrorContains(t, err, "--server")
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestACLEntries(t *testing.T) {
	acl, err := parseACL("x509:CN=bob,O=Ops:CDrw; digest:carol:aGFzaA==:a;", true)
	require.NoError(t, err)
	assert.Equal(t, []zk.ACL{
		{Scheme: "x509", ID: "CN=bob,O=Ops", Perms: zk.PermAll &^ zk.PermAdmin},
		{Scheme: "digest", ID: "carol:aGFzaA==", Perms: zk.PermAdmin},
	}, acl)
}
