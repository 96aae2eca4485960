package cache

import (
	"sync"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/recipes/internal/presence"
)

// A session answers in order, so the reads in flight stand ahead of the client's other
// requests, such as a lock's. These bound their number and, going by the latest
// replies, their size.
const (
	maxReads = 256
	maxBytes = 2 << 20
)

// A task is one read with a watch, or with no entry a Sync.
type task struct {
	entry *entry
	kind  proto.Kind
	wave  *wave
}

// A wave is the tasks that arose in one period, and all that follow from their replies.
// It ends even if the tree never rests, since later changes start tasks in later waves.
type wave struct {
	unanswered int
	waiter     chan<- bool // of the Sync that ended the period
}

// A pipeline carries one mirror's requests, and brings back their replies and events.
type pipeline struct {
	session *session.Session
	watcher session.Watcher
	inbox   inbox

	urgent   []task
	deferred []task // not sent until the load is over
	inFlight int
	size     int // of recent replies

	load      *wave // the first reading of the whole tree
	afterLoad *wave
	waves     []*wave       // those that have not ended, oldest first, and the latest
	syncing   []chan<- bool // the waiters of unanswered Syncs
	unsent    []*session.Call
}

func newPipeline(s *session.Session) *pipeline {
	p := &pipeline{session: s, size: maxBytes / 16, load: new(wave), afterLoad: new(wave)}
	p.waves = []*wave{p.load, p.afterLoad}
	p.inbox.ready = make(chan struct{}, 1)
	p.watcher.Notify = func(e proto.Event) { p.inbox.put(message{event: e}) }
	return p
}

func (p *pipeline) latest() *wave { return p.waves[len(p.waves)-1] }

// ask queues a task, unless its like is unanswered: that reply will be as fresh.
func (p *pipeline) ask(t task, queue *[]task) {
	if !t.entry.asking[t.kind] {
		t.entry.asking[t.kind] = true
		t.wave.unanswered++
		*queue = append(*queue, t)
	}
}

// send fills the window. The two queues take turns, so that neither starves.
func (p *pipeline) send() error {
	window := min(maxReads, 2+maxBytes/(p.size+1))
	for p.inFlight < window {
		queue := &p.urgent
		if p.load.unanswered == 0 && len(p.deferred) > 0 && (len(p.urgent) == 0 || p.inFlight%2 == 0) {
			queue = &p.deferred
		}
		if len(*queue) == 0 {
			break
		}
		t := (*queue)[0]
		if *queue = (*queue)[1:]; len(*queue) == 0 {
			*queue = nil // Let go of a large load's array.
		}
		call := p.call(t, t.entry.path)
		call.Watch, call.Watcher = true, &p.watcher
	}
	p.inbox.gather(p.inFlight / 4)
	calls := p.unsent
	if p.unsent = nil; len(calls) == 0 {
		return nil
	}
	return p.session.Submit(calls...)
}

// call adds a request to those that send will submit.
func (p *pipeline) call(t task, path string) *session.Call {
	c := &session.Call{Op: proto.Op{Kind: t.kind, Path: path}, Done: func(r *session.Reply) {
		p.inbox.put(message{task: t, reply: r})
	}}
	p.inFlight++
	p.unsent = append(p.unsent, c)
	return c
}

func (p *pipeline) answered(msg message) {
	p.inFlight--
	if msg.entry != nil {
		msg.entry.asking[msg.kind] = false
		msg.wave.unanswered--
	}
	p.size = max(len(msg.reply.Data), p.size-p.size/8)
}

// sync sends a Sync, whose reply comes after the events of all earlier writes.
func (p *pipeline) sync(path string, waiter chan<- bool) {
	p.syncing = append(p.syncing, waiter)
	p.call(task{kind: proto.Sync}, path)
}

// seal ends the latest wave's period, on the reply to a Sync.
func (p *pipeline) seal() {
	p.latest().waiter, p.syncing = p.syncing[0], p.syncing[1:]
	p.waves = append(p.waves, new(wave))
}

// settle tells the waiters whose waves have ended, along with all before them.
func (p *pipeline) settle() {
	for ; len(p.waves) > 1 && p.waves[0].unanswered == 0; p.waves = p.waves[1:] {
		if waiter := p.waves[0].waiter; waiter != nil {
			waiter <- true
		}
	}
}

func (p *pipeline) close() {
	p.inbox.close()
	p.session.Unwatch(&p.watcher)
	for _, w := range p.waves {
		if w.waiter != nil {
			w.waiter <- false
		}
	}
	for _, waiter := range p.syncing {
		waiter <- false
	}
}

// A message is a task's reply or, without one, a watch's event.
type message struct {
	task
	reply *session.Reply
	event proto.Event
}

// An inbox takes messages from the connection's reader, which must not wait. It never
// holds more than a window of replies and one event for each watch.
type inbox struct {
	ready chan struct{}

	mu       sync.Mutex
	messages []message
	batch    int // how many replies make it ready
	closed   bool
}

func (in *inbox) put(msg message) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.closed {
		if in.messages = append(in.messages, msg); len(in.messages) >= in.batch || msg.reply == nil {
			presence.Signal(in.ready)
		}
	}
}

// gather lets n replies, which must be on their way, collect before the inbox is ready.
// Waking for each would also refill the window with a system call for each.
func (in *inbox) gather(n int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.batch = n; len(in.messages) >= max(n, 1) {
		presence.Signal(in.ready)
	}
}

func (in *inbox) take() []message {
	in.mu.Lock()
	defer in.mu.Unlock()
	messages := in.messages
	in.messages = make([]message, 0, min(len(messages), maxReads))
	return messages
}

func (in *inbox) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = true
}
