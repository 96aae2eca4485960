package store

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/retry"
)

type credentials struct {
	user, password string
	tls            *tls.Config // nil for plain TCP
}

func (s Settings) credentials() (c credentials, err error) {
	c.user, c.password = strings.TrimSpace(s.User), s.Password
	if strings.Contains(c.user, ":") {
		return c, errors.New("--user takes a name alone; " + PasswordAdvice)
	}
	if s.PasswordFile != "" {
		content, err := os.ReadFile(s.PasswordFile)
		if pathErr, ok := errors.AsType[*os.PathError](err); ok {
			return c, fmt.Errorf("--password-file: %w", pathErr.Err) // The name may be the password, given by mistake.
		}
		if c.password = strings.TrimRight(string(content), "\r\n"); c.password == "" {
			return c, errors.New("--password-file: the file is empty")
		}
	}
	if s.TLS || s.CAFile+s.CertFile+s.KeyFile+s.TLSName != "" {
		c.tls, err = s.tlsConfig()
	}
	return c, err
}

// PasswordAdvice says where a password belongs.
const PasswordAdvice = "give the password by --password-file or DOCENT_PASSWORD"

func (s Settings) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{ServerName: strings.TrimSpace(s.TLSName)}
	for _, file := range []string{s.CAFile, s.CertFile, s.KeyFile} {
		if strings.Contains(file, "-----BEGIN") { // An error would quote it as a file's name.
			return nil, errors.New("--tls-ca, --tls-cert and --tls-key take the name of a file, not its content")
		}
	}
	if s.CAFile != "" {
		pem, err := os.ReadFile(s.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--tls-ca: %s holds no PEM certificate", s.CAFile)
		}
	}
	switch {
	case s.CertFile != "":
		pair, err := tls.LoadX509KeyPair(s.CertFile, cmp.Or(s.KeyFile, s.CertFile))
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	case s.KeyFile != "":
		return nil, errors.New("--tls-key needs --tls-cert")
	}
	return config, nil
}

// at returns the user and password for one server: those in its URL, or else the common ones.
func (c credentials) at(u *url.URL) (user, password string) {
	password, _ = u.User.Password()
	return cmp.Or(u.User.Username(), c.user), cmp.Or(password, c.password)
}

// paired requires a user and a password to come together.
func paired(user, password string) error {
	switch {
	case user != "" && password == "":
		return errors.New("--user needs a password; " + PasswordAdvice)
	case user == "" && password != "":
		return errors.New("a password needs --user or DOCENT_USER")
	}
	return nil
}

// Denied reports whether err is a refusal of credentials, certificates or rights, on any store.
func Denied(err error) bool {
	return errors.Is(err, ErrDenied) || zooKeeperDenied(err) || redisDenied(err) || etcdDenied(err)
}

// badCertificate reports whether either side rejected the other's certificate. It has
// to go by the text, which is all that gRPC passes on.
func badCertificate(err error) bool {
	return strings.Contains(err.Error(), "tls: failed to verify") || strings.Contains(err.Error(), "remote error: tls: ")
}

var errRefused = errors.New("refused")

// reach calls probe until it succeeds, is refused, or ctx ends.
func reach(ctx context.Context, server string, probe func() error) error {
	failure, cause := lease.ErrUnavailable, errors.New("no answer")
	err := retry.Do(ctx, retry.Forever(100*time.Millisecond), func(ctx context.Context) error {
		err := probe()
		switch {
		case err == nil || ctx.Err() != nil: // An attempt that was cut short explains nothing.
			return err
		case badCertificate(err) || Denied(err):
			failure = ErrDenied
		case refusedByRedis(err):
			failure = errRefused
		default:
			cause = err
			return err
		}
		cause = err
		return retry.Permanent(err)
	})
	if err != nil {
		return fmt.Errorf("%w: %s: %w", failure, server, cause)
	}
	return nil
}
