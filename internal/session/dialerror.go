package session

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
)

// explain says what a handshake's failure means.
func explain(err error) error {
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("the server hung up: it may be starting, without a quorum, at its connection limit or expecting TLS")
	case timedOut(err):
		return fmt.Errorf("no answer to the handshake: %w", err)
	}
	return err
}

// certificateError makes either side's refusal of a certificate match zk.ErrAuthFailed.
// Under TLS 1.3 the server's refusal comes after the TLS handshake, in place of its first reply.
func certificateError(err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return proto.Alias(err.Error(), zk.ErrAuthFailed)
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" && strings.Contains(alert.Error(), "certificate") {
		return proto.Alias("the server wants a client certificate that it trusts: "+alert.Error(), zk.ErrAuthFailed)
	}
	return err
}

func timedOut(err error) bool {
	return errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
}

// A roundError is why each server could not be used. Of its causes it matches only
// a refusal of credentials, so that an attempt's timeout is not taken for the caller's.
type roundError []error

func (r roundError) Error() string {
	causes := make([]string, len(r))
	for i, err := range r {
		causes[i] = err.Error()
	}
	return "not connected: " + strings.Join(causes, "; ")
}

func (r roundError) Unwrap() error {
	if errors.Is(errors.Join(r...), zk.ErrAuthFailed) {
		return zk.ErrAuthFailed
	}
	return ErrOffline
}
