package proto

import (
	"crypto/rand"
	"encoding/hex"
)

// ProtectionSize is the length of a name's protection prefix.
const ProtectionSize = len("_c_00000000-0000-0000-0000-000000000000-")

// versionAt is where a protection prefix has its UUID's version digit.
const versionAt = len("_c_00000000-0000-")

// NewProtection returns a prefix in Curator's form, "_c_<uuid>-", by which a node
// can be found again when the reply to its create was lost. The UUID is random but
// of version 8, where Curator's are of version 4, so Docent can tell its own nodes.
func NewProtection() string {
	var id [16]byte
	_, _ = rand.Read(id[:])
	id[6], id[8] = id[6]&0x0f|0x80, id[8]&0x3f|0x80
	prefix := append(make([]byte, 0, ProtectionSize), "_c_"...)
	for _, group := range [...][]byte{id[:4], id[4:6], id[6:8], id[8:10], id[10:]} {
		prefix = append(hex.AppendEncode(prefix, group), '-')
	}
	return string(prefix)
}

// NewUUID returns the UUID of a new protection prefix.
func NewUUID() string { return NewProtection()[len("_c_") : ProtectionSize-1] }

// Protection returns name's protection prefix, or "", and whether Docent made it.
func Protection(name string) (prefix string, docent bool) {
	if len(name) < ProtectionSize || name[:3] != "_c_" || name[versionAt-1] != '-' || name[ProtectionSize-1] != '-' {
		return "", false
	}
	return name[:ProtectionSize], name[versionAt] == '8'
}
