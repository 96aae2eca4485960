package zkmodel

import (
	"crypto/sha1"
	"encoding/base64"
	"net/netip"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"
)

// clientAddress is where every client comes from, as far as the ip scheme is concerned.
var clientAddress = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// logins are the digest identities that a connection has proved, each as user:hash. They
// are only ever appended to, so a request can keep those that it was sent with.
type logins []string

// with returns the logins after an auth request, and whether the scheme is known. The digest
// scheme takes any password: a wrong one is just another identity.
func (l logins) with(scheme string, credential []byte) (logins, bool) {
	if scheme != "digest" {
		return l, scheme == "ip"
	}
	user, _, _ := strings.Cut(string(credential), ":")
	hash := sha1.Sum(credential)
	id := user + ":" + base64.StdEncoding.EncodeToString(hash[:])
	if slices.Contains(l, id) {
		return l, true
	}
	return append(l, id), true
}

// may reports whether the ACL grants any of the permissions.
func (l logins) may(permissions int32, acl []zk.ACL) bool {
	for _, entry := range acl {
		if entry.Perms&permissions != 0 && l.match(entry) {
			return true
		}
	}
	return false
}

func (l logins) match(entry zk.ACL) bool {
	switch entry.Scheme {
	case "digest":
		return slices.Contains(l, entry.ID)
	case "ip":
		return parseNetwork(entry.ID).Contains(clientAddress)
	}
	return entry.Scheme == "world"
}

// resolve returns the ACL to store for a requested one, or nil if that is invalid. It drops
// repeated entries, and replaces an entry of the auth scheme by one for each login.
func (l logins) resolve(requested []zk.ACL) []zk.ACL {
	if slices.Equal(requested, openACL) {
		return openACL
	}
	var acl []zk.ACL
	for i, entry := range requested {
		switch {
		case slices.Contains(requested[:i], entry):
		case entry.Scheme == "auth" && len(l) > 0:
			for _, id := range l {
				acl = append(acl, zk.ACL{Perms: entry.Perms, Scheme: "digest", ID: id})
			}
		case validEntry(entry):
			acl = append(acl, entry)
		default:
			return nil
		}
	}
	return acl
}

func validEntry(entry zk.ACL) bool {
	switch entry.Scheme {
	case "world":
		return entry.ID == "anyone"
	case "digest":
		return strings.Count(strings.TrimRight(entry.ID, ":"), ":") == 1
	case "ip":
		return parseNetwork(entry.ID).Addr().Is4()
	}
	return false
}

// parseNetwork reads an address with an optional prefix length. It returns the zero prefix,
// which contains no address, for anything else.
func parseNetwork(id string) netip.Prefix {
	if !strings.Contains(id, "/") {
		id += "/32"
	}
	network, _ := netip.ParsePrefix(id)
	return network
}

// withoutHashes returns an ACL as it is shown to a client that may not administer the node.
func withoutHashes(acl []zk.ACL) []zk.ACL {
	shown := slices.Clone(acl)
	for i, entry := range shown {
		if entry.Scheme == "digest" {
			user, _, _ := strings.Cut(entry.ID, ":")
			shown[i].ID = user + ":x"
		}
	}
	return shown
}
