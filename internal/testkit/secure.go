package testkit

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/zktest"
)

// An Identity is a certificate and its key, in memory and as PEM files.
type Identity struct {
	tls.Certificate
	CertFile, KeyFile string
	bothFile          string
}

// An Authority issues certificates.
type Authority struct{ Identity }

// NewAuthority returns an authority that nothing else trusts.
func NewAuthority(t testing.TB) *Authority {
	t.Helper()
	return &Authority{issue(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)}
}

// Issue returns a certificate for a DNS name and no IP address, fit for a client or a server.
func (a *Authority) Issue(t testing.TB, name string) Identity {
	t.Helper()
	return issue(t, &x509.Certificate{Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}}, a)
}

// Config returns a client's configuration that trusts the authority and presents identities.
func (a *Authority) Config(identities ...Identity) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(a.Leaf)
	for _, id := range identities {
		config.Certificates = append(config.Certificates, id.Certificate)
	}
	return config
}

func issue(t testing.TB, template *x509.Certificate, by *Authority) Identity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	signer := tls.Certificate{Leaf: template, PrivateKey: key}
	if by != nil {
		signer = by.Certificate
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	require.NoError(t, err)
	return Identity{pair, writeFile(t, "cert.pem", certPEM), writeFile(t, "key.pem", keyPEM), writeFile(t, "both.pem", append(keyPEM, certPEM...))}
}

func writeFile(t testing.TB, name string, content []byte) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

// SecureServer starts a server with a certificate from ca for the name localhost, and
// returns its TLS address under that name. If mutual, clients need a certificate from ca too.
func SecureServer(t testing.TB, ca *Authority, mutual bool) (addr string) {
	t.Helper()
	port, clientAuth := strconv.Itoa(zktest.ReservePort(t)), "none"
	if mutual {
		clientAuth = "need"
	}
	zktest.Start(t, zktest.WithConfig(
		"serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory",
		"secureClientPortAddress=127.0.0.1", "secureClientPort="+port,
		"ssl.keyStore.location="+ca.Issue(t, "localhost").bothFile, "ssl.trustStore.location="+ca.CertFile,
		"ssl.clientAuth="+clientAuth, "ssl.hostnameVerification=false"))
	addr = net.JoinHostPort("localhost", port)
	Until(t, "the TLS port opens", func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
	return addr
}

// SASLServer starts a server that serves only those who pass DIGEST-MD5 with one of
// the given passwords, by user name.
func SASLServer(t testing.TB, passwords map[string]string) *zktest.Server {
	t.Helper()
	jaas := []byte("Server { org.apache.zookeeper.server.auth.DigestLoginModule required")
	for user, password := range passwords {
		jaas = fmt.Appendf(jaas, " user_%s=%q", user, password)
	}
	return zktest.Start(t,
		zktest.WithProperty("java.security.auth.login.config", writeFile(t, "jaas.conf", append(jaas, "; };"...))),
		zktest.WithProperty("zookeeper.sessionRequireClientSASLAuth", "true"),
		zktest.WithProperty("zookeeper.fips-mode", "false"), // Otherwise 3.9 refuses DIGEST-MD5.
		zktest.WithConfig("authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider"))
}
