//go:build unix

package main

import (
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/docent-go/docent/internal/testkit"
)

// These scripts show that refusals are prompt by their status: a client that kept
// trying until its connect timeout would exit with 69, not 77.

func scripts(names ...string) (params testscript.Params) {
	for _, name := range names {
		params.Files = append(params.Files, "testdata/"+name+".txtar")
	}
	return params
}

// certificates returns the variables that name ca's files and a stranger's.
func certificates(t *testing.T, ca *testkit.Authority) []string {
	other := testkit.NewAuthority(t)
	alice, bob, stranger := ca.Issue(t, "alice"), ca.Issue(t, "bob"), other.Issue(t, "alice")
	return []string{
		"CA=" + ca.CertFile, "CERT=" + alice.CertFile, "KEY=" + alice.KeyFile, "BOB_CERT=" + bob.CertFile, "BOB_KEY=" + bob.KeyFile,
		"OTHER_CA=" + other.CertFile, "OTHER_CERT=" + stranger.CertFile, "OTHER_KEY=" + stranger.KeyFile,
	}
}

func runTLS(t *testing.T, ca *testkit.Authority, server string, names ...string) {
	byIP := "BY_IP=" + strings.Replace(server, "localhost", "127.0.0.1", 1)
	runScripts(t, scripts(names...), server, nil, append(certificates(t, ca), byIP)...)
}

func TestDigest(t *testing.T) {
	t.Parallel()
	runScripts(t, scripts("secure/digest"), testkit.Server(t).Addr(), nil)
}

func TestSASL(t *testing.T) {
	t.Parallel()
	server := testkit.SASLServer(t, map[string]string{"alice": "hunter2", "bob": "swordfish"})
	runScripts(t, scripts("secure/sasl"), server.Addr(), nil)
}

func TestTLS(t *testing.T) {
	t.Parallel()
	ca := testkit.NewAuthority(t)
	runTLS(t, ca, testkit.SecureServer(t, ca, false), "secure/tls")
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	ca := testkit.NewAuthority(t)
	runTLS(t, ca, testkit.SecureServer(t, ca, true), "secure/mutual", "secure/x509")
}
