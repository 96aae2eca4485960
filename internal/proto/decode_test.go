package proto_test

import (
	"bytes"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/proto"
)

var (
	everyWrite = batch(proto.Multi,
		creation("/a", zk.FlagSequence), creation("/b", zk.FlagContainer), on(proto.Set, "/a"), on(proto.Delete, "/a"), on(proto.Check, "/a"))
	oneSet    = batch(proto.Multi, on(proto.Set, "/a"))
	everyRead = batch(proto.MultiRead, on(proto.Get, "/a"), on(proto.Children, "/a"), on(proto.Get, "/b"))
	oneGet    = batch(proto.MultiRead, on(proto.Get, "/a"))
)

// soundReplies has every kind of request, each with a body of which all is needed.
var soundReplies = []exchange{
	{request: single(on(proto.Get, "/a")), body: slices.Concat(sized("data"), anyStat)},
	{request: single(on(proto.Exists, "/a")), body: anyStat},
	{request: single(on(proto.Children, "/a")), body: slices.Concat(nameList("b", "cd"), anyStat)},
	{request: single(on(proto.GetACL, "/a")), body: slices.Concat(aclList(openACL), anyStat)},
	{request: single(on(proto.Ephemerals, "/")), body: nameList("/a", "/b")},
	{request: single(on(proto.SASL, "")), body: sized("token")},
	{request: single(creation("/a", zk.FlagPersistent)), body: sized("/a")},
	{request: single(creation("/a", zk.FlagSequence)), body: sized("/a0000000001")},
	{request: single(on(proto.Set, "/a")), body: anyStat},
	{request: single(on(proto.SetACL, "/a")), body: anyStat},
	{request: everyWrite, body: slices.Concat(
		stepResult(stepCreate, sized("/a0000000001")), stepResult(stepCreate2, sized("/b"), anyStat),
		stepResult(stepSet, anyStat), stepResult(stepDelete), stepResult(stepCheck), endOfBatch)},
	{request: oneSet, body: slices.Concat(failedStep(proto.NoNode), endOfBatch)},
	{request: everyRead, body: slices.Concat(
		stepResult(stepGet, sized("data"), anyStat), stepResult(stepChildren, nameList("b")), failedStep(proto.NoNode), endOfBatch)},
	{request: single(on(proto.Sync, "/a"))},
	{request: single(on(proto.WatchTree, "/a"))},
	{request: single(on(proto.RemoveWatches, "/a"))},
	{request: single(on(proto.Ping, ""))},
	{request: single(on(proto.Auth, "digest"))},
	{request: single(on(proto.Close, ""))},
	{request: single(on(proto.Delete, "/a"))},
	{request: single(on(proto.Check, "/a"))},
}

// requireFrugal requires parse to allocate no more than the size of its input warrants. The
// dearest input is a list of short names, each of which also needs a string header.
func requireFrugal(t *testing.T, input []byte, parse func()) {
	t.Helper()
	limit := uint64(8*len(input) + 2<<10)
	spent := uint64(math.MaxUint64)
	// The count includes other goroutines, so only a high one that repeats is parse's own.
	for attempt := 0; attempt < 5 && spent > limit; attempt++ {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		parse()
		runtime.ReadMemStats(&after)
		spent = after.TotalAlloc - before.TotalAlloc
	}
	require.LessOrEqual(t, spent, limit, "bytes allocated for an input of %d", len(input))
}

func requireMalformed(t *testing.T, r proto.Request, body []byte) {
	t.Helper()
	var result proto.Result
	var err error
	requireFrugal(t, body, func() { _, err = r.Decode(body, &result) })
	require.ErrorIs(t, err, proto.ErrMalformed, "kind %d, body %x", r.Kind, body)
	require.Zero(t, result)
}

func TestAReplyCutShortAnywhereIsMalformed(t *testing.T) {
	for _, e := range soundReplies {
		_, err := e.request.Decode(e.body, new(proto.Result))
		require.NoError(t, err, "kind %d", e.request.Kind)
		for size := range e.body {
			requireMalformed(t, e.request, e.body[:size])
		}
	}
}

func TestAReplyThatDoesNotFitItsRequestIsMalformed(t *testing.T) {
	get := single(on(proto.Get, "/a"))
	list := single(on(proto.Children, "/a"))
	sequential := single(creation("/a", zk.FlagSequence))
	written := stepResult(stepSet, anyStat)
	for name, e := range map[string]exchange{
		"huge data":             {request: get, body: ints(math.MaxInt32)},
		"negative length":       {request: get, body: slices.Concat(ints(-2), anyStat)},
		"huge listing":          {request: list, body: slices.Concat(ints(1<<24), anyStat)},
		"null listing":          {request: list, body: slices.Concat(ints(-1), anyStat)},
		"empty name":            {request: list, body: slices.Concat(nameList(""), anyStat)},
		"name with a slash":     {request: list, body: slices.Concat(nameList("b/c"), anyStat)},
		"huge ACL":              {request: single(on(proto.GetACL, "/a")), body: slices.Concat(ints(1<<24), anyStat)},
		"relative ephemeral":    {request: single(on(proto.Ephemerals, "/")), body: nameList("a")},
		"no created path":       {request: single(creation("/a", zk.FlagPersistent)), body: sized("")},
		"no number":             {request: sequential, body: sized("/a")},
		"another name":          {request: sequential, body: sized("/b0000000001")},
		"another directory":     {request: sequential, body: sized("/a/0000000001")},
		"too few results":       {request: oneSet, body: endOfBatch},
		"too many results":      {request: oneSet, body: slices.Concat(written, written, endOfBatch)},
		"another step's result": {request: oneSet, body: slices.Concat(stepResult(stepDelete), endOfBatch)},
		"undone for no reason":  {request: oneSet, body: slices.Concat(failedStep(proto.OK), endOfBatch)},
		"too few reads":         {request: oneGet, body: endOfBatch},
		"another step's read":   {request: oneGet, body: slices.Concat(stepResult(stepChildren, nameList()), endOfBatch)},
		"failed for no reason":  {request: oneGet, body: slices.Concat(failedStep(proto.OK), endOfBatch)},
	} {
		t.Run(name, func(t *testing.T) { requireMalformed(t, e.request, e.body) })
	}
}

func TestAnEventThatIsNotAboutANodeIsNoError(t *testing.T) {
	const dataWatchRemoved = 5
	for _, kind := range []zk.EventType{zk.EventSession, dataWatchRemoved} {
		_, aboutNode, err := proto.ParseEvent(eventBody(kind, ""))
		require.NoError(t, err)
		assert.False(t, aboutNode)
	}
}

func FuzzDecode(f *testing.F) {
	for i, e := range soundReplies {
		f.Add(uint8(i), e.body)
	}
	f.Add(uint8(2), slices.Concat(nameList(slices.Repeat([]string{"ab"}, 1000)...), anyStat))
	f.Fuzz(func(t *testing.T, which uint8, body []byte) {
		request := soundReplies[int(which)%len(soundReplies)].request
		var result proto.Result
		var code proto.Code
		var err error
		requireFrugal(t, body, func() { code, err = request.Decode(body, &result) })
		if err != nil {
			require.ErrorIs(t, err, proto.ErrMalformed)
			require.Zero(t, result)
			return
		}
		requireUsable(t, request, result, code)

		// The reader reuses its buffer, so a result must not point into it.
		var again proto.Result
		buffer := bytes.Clone(body)
		_, _ = request.Decode(buffer, &again)
		clear(buffer)
		require.Equal(t, result, again)
	})
}

// requireUsable requires of a result what callers rely on without a check.
func requireUsable(t *testing.T, r proto.Request, result proto.Result, code proto.Code) {
	switch r.Kind {
	case proto.Get, proto.Exists, proto.GetACL, proto.Set, proto.SetACL:
		require.NotNil(t, result.Stat)
	case proto.Children:
		require.NotNil(t, result.Stat)
		for _, name := range result.Children {
			require.Equal(t, "/a", proto.Parent(proto.Join("/a", name)))
		}
	case proto.Ephemerals:
		for _, path := range result.Children {
			require.True(t, strings.HasPrefix(path, "/"))
		}
	case proto.Create:
		require.Equal(t, proto.Parent(r.Path), proto.Parent(result.Path))
	case proto.Multi:
		require.Len(t, result.Results, len(r.Ops))
		for i, step := range result.Results {
			if code == proto.OK {
				require.NoError(t, step.Error)
				requireUsable(t, single(r.Ops[i]), proto.Result{Path: step.String, Stat: step.Stat}, code)
			}
		}
	case proto.MultiRead:
		require.Len(t, result.Reads, len(r.Ops))
		for i, read := range result.Reads {
			require.Equal(t, read.Err == nil && r.Ops[i].Kind == proto.Get, read.Stat != nil)
		}
	default:
	}
}

func FuzzParseEvent(f *testing.F) {
	f.Add(eventBody(zk.EventNodeCreated, "/a"))
	f.Add(eventBody(zk.EventNodeDeleted, ""))
	f.Add(ints(1, 3, math.MaxInt32))
	f.Fuzz(func(t *testing.T, body []byte) {
		var event proto.Event
		var aboutNode bool
		var err error
		requireFrugal(t, body, func() { event, aboutNode, err = proto.ParseEvent(body) })
		if err == nil && aboutNode {
			require.True(t, strings.HasPrefix(event.Path, "/"))
			require.True(t, bytes.HasPrefix(body[8:], sized(event.Path)))
		}
	})
}

func FuzzParseGreeting(f *testing.F) {
	f.Add(greetingBody(proto.Greeting{Timeout: time.Second, Session: 1, Password: make([]byte, 16)}))
	f.Add(greetingBody(proto.Greeting{Session: 1}))
	f.Add(ints(0, 1000, 0, 1, math.MaxInt32))
	f.Add([]byte("HTTP/1.1 400 Bad Request\r\n"))
	f.Fuzz(func(t *testing.T, frame []byte) {
		var greeting proto.Greeting
		var err error
		requireFrugal(t, frame, func() { greeting, err = proto.ParseGreeting(frame) })
		if err == nil && greeting.Session != 0 {
			require.Positive(t, greeting.Timeout)
		}
	})
}
