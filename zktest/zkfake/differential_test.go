package zkfake_test

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/zktest"
	"github.com/docent-go/docent/zktest/internal/jute"
	"github.com/docent-go/docent/zktest/zkfake"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the first seed of the comparison with real ZooKeeper")
	seedCount = flag.Uint64("seeds", 0, "how many seeds to compare, in place of the usual few")
)

const (
	stepsPerSeed    = 200
	sessionsPerSeed = 3
	// never keeps the reapers out of the comparison, since they would not run at the same step.
	never = 24 * time.Hour
)

func TestALoneServerAnswersAsARealOneDoes(t *testing.T) {
	server := zktest.Start(t, zktest.WithTTLNodes(), zktest.WithReaperInterval(never))
	compare(t, server.Addr(), 10, []string{"/", "/zookeeper", "/zookeeper/quota", "/zookeeper/config"})
}

func TestAnEnsembleAnswersAsARealOneDoes(t *testing.T) {
	ensemble := zktest.StartEnsemble(t, zktest.WithTTLNodes(), zktest.WithReaperInterval(never), zktest.WithConfig("syncLimit=600"))
	for _, member := range ensemble.Members() {
		keepAwake(t, member.Addr())
	}
	compare(t, ensemble.Addr(), 3, []string{"/", "/zookeeper", "/zookeeper/quota"})
}

// keepAwake pings a real server until the test ends. In 3.8.0 a server can miss the wake-up for
// a request or a commit, and then sleeps until the next one [CommitProcessor]. The comparison
// sends one request at a time, so there would be no next one.
func keepAwake(t *testing.T, addr string) {
	c := openRaw(t, new(net.Dialer).DialContext, addr)
	require.NoError(t, c.SetDeadline(time.Time{}))
	var group sync.WaitGroup
	group.Go(func() { _, _ = io.Copy(io.Discard, c) })
	group.Go(func() {
		for range time.Tick(50 * time.Millisecond) {
			if _, err := c.Write(jute.Encoder{}.Buffer(header(zktest.OpPing))); err != nil {
				return
			}
		}
	})
	t.Cleanup(func() {
		_ = c.Close()
		group.Wait()
	})
}

// compare plays the same seeds on the real servers and on as many fake ones.
func compare(t *testing.T, realAddr string, seeds uint64, outside []string) {
	realAddrs := strings.Split(realAddr, ",")
	e := zkfake.Start(t, zkfake.WithServers(len(realAddrs)), zkfake.WithLatency(0, 0), zkfake.WithReaperInterval(never))
	onReal := &player{t: t, dial: new(net.Dialer).DialContext, addrs: realAddrs}
	onFake := &player{t: t, dial: e.Dial, addrs: strings.Split(e.Addr(), ",")}
	if *seedCount > 0 {
		seeds = *seedCount
	}
	var lines, events int
	for seed := *firstSeed; seed < *firstSeed+seeds; seed++ {
		want := onReal.play(seed, outside)
		got := onFake.play(seed, outside)
		for i := range min(len(want), len(got)) {
			if want[i] != got[i] {
				t.Fatalf("-seed=%d differs after\n%s\nreal: %s\nfake: %s", seed, lastLines(want[:i]), want[i], got[i])
			}
			if strings.Contains(want[i], "EventNode") {
				events++
			}
		}
		require.Len(t, got, len(want))
		lines += len(want)
	}
	require.Positive(t, events)
	t.Logf("%d steps gave %d equal lines, with %d events", seeds*stepsPerSeed, lines, events)
}

// A player sends random requests to one service, and keeps a transcript.
type player struct {
	describer
	t     *testing.T
	dial  dialFunc
	addrs []string

	random     *generator
	clients    []*rawClient
	lastZxid   int64
	transcript []string
}

type rawClient struct {
	*rawConn
	session session
	name    string
}

func (p *player) play(seed uint64, outside []string) []string {
	p.random = &generator{Rand: rand.New(rand.NewPCG(seed, 0)), root: fmt.Sprint("/seed", seed), outside: outside}
	p.transcript = nil
	p.clients = nil
	defer func() {
		if p.t.Failed() {
			p.t.Logf("-seed=%d at %v ended with\n%s", seed, p.addrs, lastLines(p.transcript))
		}
	}()
	for i := range sessionsPerSeed {
		c := &rawClient{name: fmt.Sprint("client ", i)}
		p.clients = append(p.clients, c)
		p.openSession(c)
	}
	p.call(p.clients[0], zktest.OpCreate, createFrame(p.random.root))
	p.settle()
	for range stepsPerSeed {
		p.step(pick(p.random, p.clients...))
		p.settle()
	}
	for len(p.clients) > 0 {
		c := p.clients[0]
		p.clients = p.clients[1:]
		p.closeSession(c)
	}
	return p.transcript
}

func (p *player) step(c *rawClient) {
	g := p.random
	switch g.IntN(70) {
	case 0:
		p.closeSession(c)
		p.connect(c, c.session)
		p.awaitHangUp(c, zktest.OpHandshake)
		p.openSession(c)
	case 1:
		fatal := g.fatalBytes()
		p.note(c, "sends %q", fatal)
		_, err := c.Write(fatal)
		require.NoError(p.t, err)
		p.awaitHangUp(c, zktest.OpAuth)
		p.resume(c)
	case 2:
		require.NoError(p.t, c.Close())
		p.connect(c, session{id: c.session.id, password: make([]byte, pick(g, 0, 16))})
		p.awaitHangUp(c, zktest.OpHandshake)
		p.resume(c)
	case 3:
		require.NoError(p.t, c.Close())
		p.resume(c)
	default:
		op, frame := g.request()
		p.note(c, "sends %v %q", op, frame[len(header(op)):])
		p.call(c, op, frame)
	}
}

func (p *player) connect(c *rawClient, s session) session {
	c.rawConn = dialRaw(p.t, p.dial, pick(p.random, p.addrs...))
	granted := c.greet(s)
	p.note(c, "is greeted with session %d, timeout %d, %d bytes of password", p.session(granted.id), granted.timeout, len(granted.password))
	return granted
}

func (p *player) openSession(c *rawClient) {
	c.session = p.connect(c, session{timeout: pick[int32](p.random, 50_000, 90_000), password: make([]byte, 16)})
	if p.firstZxid == 0 {
		c.send(header(zktest.OpPing))
		reply := c.receive()
		reply.Int32()
		p.firstZxid = reply.Int64()
	}
}

// resume reconnects, and claims to have watched some paths since some time ago.
func (p *player) resume(c *rawClient) {
	g := p.random
	p.connect(c, c.session)
	op := pick(g, zktest.OpSetWatches, zktest.OpSetWatches2)
	since := max(p.lastZxid-g.Int64N(100), p.firstZxid)
	frame := header(op).Int64(since).Texts(g.paths()).Texts(g.paths()).Texts(g.paths())
	if op == zktest.OpSetWatches2 {
		frame = frame.Texts(g.paths()).Texts(g.paths())
	}
	p.call(c, zktest.OpMulti, endMulti(header(zktest.OpMulti))) // The new server may be behind.
	p.call(c, op, frame)
}

// closeSession sorts the events that follow, since ephemeral nodes go in no particular order.
func (p *player) closeSession(c *rawClient) {
	from := len(p.transcript)
	c.send(header(zktest.OpClose))
	p.awaitHangUp(c, zktest.OpClose)
	for _, other := range p.clients {
		if other != c {
			p.call(other, zktest.OpMulti, endMulti(header(zktest.OpMulti)))
		}
	}
	slices.Sort(p.transcript[from:])
}

// settle collects every client's events, and leaves every server up to date. In an ensemble
// only a write is sure to be answered behind all that has been committed.
func (p *player) settle() {
	if len(p.addrs) == 1 {
		for _, c := range p.clients {
			p.call(c, zktest.OpPing, header(zktest.OpPing))
		}
		return
	}
	for _, c := range p.clients {
		p.call(c, zktest.OpMulti, endMulti(header(zktest.OpMulti)))
	}
	for _, c := range p.clients {
		p.catchUp(c)
	}
}

// catchUp returns once the client's server has applied the last write.
func (p *player) catchUp(c *rawClient) {
	for zxid := int64(0); zxid < p.lastZxid; {
		c.send(header(zktest.OpPing))
		reply := c.receive()
		require.EqualValues(p.t, -2, reply.Int32())
		zxid = reply.Int64()
	}
}

// call notes the reply to a request, and the events that come before it.
func (p *player) call(c *rawClient, op zktest.Op, frame []byte) {
	c.send(frame)
	for isEvent := true; isEvent; {
		reply := c.receive()
		require.NotNil(p.t, reply, "the server hung up")
		var text string
		text, isEvent = p.frame(op, reply)
		p.note(c, "gets %s", text)
		reply.Int32()
		p.lastZxid = max(p.lastZxid, reply.Int64())
	}
}

func (p *player) awaitHangUp(c *rawClient, op zktest.Op) {
	for reply := c.receive(); reply != nil; reply = c.receive() {
		text, _ := p.frame(op, reply)
		p.note(c, "gets %s", text)
	}
	p.note(c, "is hung up on")
	require.NoError(p.t, c.Close())
}

func (p *player) note(c *rawClient, format string, args ...any) {
	p.transcript = append(p.transcript, c.name+" "+fmt.Sprintf(format, args...))
}

func lastLines(lines []string) string { return strings.Join(lines[max(len(lines)-8, 0):], "\n") }
