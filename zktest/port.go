package zktest

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

const loopback = "127.0.0.1"

// ReservePort returns a free TCP port on loopback, for a server that cannot
// pick its own. Until the test ends, zktest gives it to nobody else in any
// process, even while nothing listens on it.
func ReservePort(t testing.TB) int {
	t.Helper()
	var claims closers
	port, err := reservePort(&claims)
	manage(t, &claims, err)
	return port
}

// reservePort picks a port below the range that systems use for outgoing
// connections, so that only another listener can take it. Among processes that
// use zktest, holding the UDP port of the same number settles whose it is.
func reservePort(claims *closers) (int, error) {
	const low, high, attempts = 12000, 32000, 100
	var err error
	for range attempts {
		port := low + rand.IntN(high-low)
		var claim net.PacketConn
		if claim, err = net.ListenPacket("udp4", localAddr(port)); err != nil {
			continue
		}
		var probe net.Listener
		if probe, err = net.Listen("tcp4", localAddr(port)); err != nil {
			_ = claim.Close()
			continue
		}
		*claims = append(*claims, claim)
		return port, probe.Close()
	}
	return 0, fmt.Errorf("zktest: no free port: %w", err)
}

func localAddr(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// closers closes many things as one.
type closers []io.Closer

func (cs *closers) Close() error {
	var errs []error
	for _, c := range *cs {
		errs = append(errs, c.Close())
	}
	*cs = nil
	return errors.Join(errs...)
}

// manage fails the test if c could not be made, and else closes c at its end.
func manage(t testing.TB, c io.Closer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
}
