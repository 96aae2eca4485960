package zkfake_test

import (
	"io"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/zktest"
	"github.com/docent-go/docent/zktest/internal/jute"
	"github.com/docent-go/docent/zktest/zkfake"
)

const (
	twoMegabits = 250_000 // in bytes a second
	megabyte    = 1_000_000
)

// narrowLink returns an ensemble that has a node /big of a megabyte, and a relay of 2 Mbit/s.
func narrowLink(t *testing.T) (*zkfake.Ensemble, *zkfake.Relay) {
	e := zkfake.Start(t)
	_, err := connectPlain(t, e.DialTimeout, e.Addr()).Create("/big", make([]byte, megabyte), 0, openACL)
	require.NoError(t, err)
	relay := e.NewRelay()
	relay.Limit(twoMegabits)
	return e, relay
}

func getBig() jute.Encoder { return header(zktest.OpGetData).Buffer([]byte("/big")).Bool(false) }

func setBig() jute.Encoder {
	return header(zktest.OpSetData).Buffer([]byte("/big")).Buffer(make([]byte, megabyte)).Int32(-1)
}

// readFor returns how many bytes arrive within d.
func (c *rawConn) readFor(d time.Duration) int {
	require.NoError(c.t, c.SetReadDeadline(time.Now().Add(d)))
	data, _ := io.ReadAll(c)
	return len(data)
}

func TestAReplyTricklesThroughALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, relay := narrowLink(t)
		c := openRaw(t, relay.Dial, e.Addr())
		c.send(getBig())
		assert.InEpsilon(t, twoMegabits/10, c.readFor(100*time.Millisecond), 0.1)

		relay.Silence(zktest.ToClient)
		assert.Zero(t, c.readFor(5*time.Second))
		relay.Heal()
		assert.InEpsilon(t, twoMegabits, c.readFor(time.Second), 0.01, "a silence saves up no bandwidth")

		relay.Limit(0)
		assert.Greater(t, c.readFor(10*time.Millisecond), 700_000)
	})
}

func TestAServerSeesARequestOnceAllOfItHasCrossed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, relay := narrowLink(t)
		_, _, written, err := connectPlain(t, e.DialTimeout, e.Addr()).ExistsW("/big")
		require.NoError(t, err)
		c := openRaw(t, relay.Dial, e.Addr())

		start := time.Now()
		c.send(setBig())
		assert.InDelta(t, 3.74, time.Since(start).Seconds(), 0.01, "the write returns when the rest fits in the buffer")
		require.NoError(t, c.Close()) // This must not overtake the rest.
		select {
		case <-written:
		case <-time.After(time.Minute):
		}
		assert.InDelta(t, 4, time.Since(start).Seconds(), 0.01)
	})
}

func TestConnectionsShareALimitAndDirectionsDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, relay := narrowLink(t)
		var transfers sync.WaitGroup
		for _, transfer := range []struct {
			request jute.Encoder
			seconds float64
		}{{getBig(), 8}, {getBig(), 8}, {setBig(), 4}} {
			c := openRaw(t, relay.Dial, e.Addr())
			transfers.Go(func() {
				start := time.Now()
				c.send(transfer.request)
				assert.NotNil(t, c.receive())
				assert.InDelta(t, transfer.seconds, time.Since(start).Seconds(), 0.05)
			})
		}
		transfers.Wait()
	})
}

func TestABlockedWriteEndsAtItsDeadlineOrAReset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, relay := narrowLink(t)
		c := openRaw(t, relay.Dial, e.Addr())
		frame := jute.Encoder{}.Buffer(setBig())
		require.NoError(t, c.SetWriteDeadline(time.Now().Add(time.Second)))
		n, err := c.Write(frame)
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		assert.InEpsilon(t, twoMegabits+64<<10, n, 0.01)

		require.NoError(t, c.SetWriteDeadline(time.Time{}))
		time.AfterFunc(time.Second, relay.Reset)
		_, err = c.Write(frame[n:])
		require.ErrorContains(t, err, "reset")
	})
}
