package zktest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/docent-go/docent/zktest/internal/launch"
)

const ensembleSize = 3

// An Ensemble is three real servers that form one ZooKeeper service.
type Ensemble struct {
	members []*Server
	routes  []route

	mu        sync.Mutex
	isolated  map[*Server]bool
	resources closers
}

// A route is a relay on which one member dials another.
type route struct {
	from, to *Server
	*TCPRelay
}

// memberPorts are the ports on which a member listens.
type memberPorts struct{ client, quorum, election int }

// StartEnsemble returns an ensemble whose members all serve clients. It is closed
// when the test ends. $ZKTEST_SERVER has no bearing on it.
func StartEnsemble(t testing.TB, opts ...Option) *Ensemble {
	t.Helper()
	e, err := RunEnsemble(t.Context(), opts...)
	manage(t, e, err)
	return e
}

// RunEnsemble is [StartEnsemble] for use outside a test. The caller closes the
// ensemble; ctx bounds only the start.
func RunEnsemble(ctx context.Context, opts ...Option) (*Ensemble, error) {
	c, err := configure(opts)
	if err != nil {
		return nil, err
	}
	e := &Ensemble{isolated: map[*Server]bool{}}
	if err := e.start(ctx, c); err != nil {
		return nil, errors.Join(fmt.Errorf("zktest: ensemble: %w", err), e.Close())
	}
	return e, nil
}

func (e *Ensemble) start(ctx context.Context, c *launch.Config) (err error) {
	ports := make([]memberPorts, ensembleSize)
	for i := range ports {
		for _, port := range []*int{&ports[i].client, &ports[i].quorum, &ports[i].election} {
			if *port, err = reservePort(&e.resources); err != nil {
				return err
			}
		}
		e.members = append(e.members, &Server{addr: localAddr(ports[i].client), ensemble: e})
	}
	for i, m := range e.members {
		// Each member is told that the others are at relays of its own.
		var view []string
		for j, p := range ports {
			if i != j && !needsDirectLinks(c) {
				if p, err = e.addRoutes(m, e.members[j], p); err != nil {
					return err
				}
			}
			view = append(view, fmt.Sprintf("server.%d=%s:%d;%s", j+1, localAddr(p.quorum), p.election, localAddr(p.client)))
		}
		spec := newSpec(c, ports[i].client, view)
		spec.Member, spec.Files["data/myid"] = true, []byte(strconv.Itoa(i+1))
		if err := m.create(ctx, c, spec); err != nil {
			return err
		}
		if err := m.spawn(ctx); err != nil {
			return err
		}
	}
	for _, m := range e.members {
		if err := m.awaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

// With reconfiguration, members adopt the leader's list of addresses, and with
// TLS a relay cannot edit their greetings.
var directSetting = regexp.MustCompile(`(?im)^\s*(zookeeper\.)?(reconfigEnabled|sslQuorum)\s*[=:]\s*true`)

func needsDirectLinks(c *launch.Config) bool {
	return slices.ContainsFunc(slices.Concat(c.Lines, c.Properties), directSetting.MatchString)
}

// addRoutes puts relays on the way from one member to another's ports, and
// returns the ports to dial instead.
func (e *Ensemble) addRoutes(from, to *Server, ports memberPorts) (memberPorts, error) {
	for port, p := range map[*int]protocol{
		// A follower may dial a new leader before it listens. Refused, the
		// follower would dial again; accepted and dropped, it calls an election.
		&ports.quorum:   {patience: 2 * time.Second},
		&ports.election: {tap: func(*link) tap { return new(electionTap) }},
	} {
		r, err := runRelay(localAddr(*port), p)
		if err != nil {
			return ports, err
		}
		e.routes, e.resources = append(e.routes, route{from, to, r}), append(e.resources, r)
		*port = r.port()
	}
	return ports, nil
}

// An electionTap shortens the greeting on an election link to its old form,
// the sender's id alone. The new form adds the sender's true address, and the
// receiver would call back there, around the relays.
type electionTap struct {
	plain
	greeted bool
}

func (t *electionTap) read(d Direction, from *frameReader) *packet {
	if d != ToServer || t.greeted {
		return t.plain.read(d, from)
	}
	t.greeted = true
	var head [16]byte // protocol version, id
	if _, err := io.ReadFull(from.r, head[:]); err != nil {
		return &packet{end: err}
	}
	_, _, err := from.next() // address
	return &packet{data: head[8:], end: err}
}

// Addr returns the connect string of all members.
func (e *Ensemble) Addr() string {
	var addrs []string
	for _, m := range e.members {
		addrs = append(addrs, m.addr)
	}
	return strings.Join(addrs, ",")
}

// Members returns the servers in the order of their ids, which count from 1.
func (e *Ensemble) Members() []*Server { return slices.Clone(e.members) }

// Leader waits until exactly one member leads, of those that are neither
// stopped, paused nor isolated, and returns it.
func (e *Ensemble) Leader(ctx context.Context) (*Server, error) {
	var leaders []*Server
	err := poll(ctx, func() (bool, error) {
		leaders = slices.DeleteFunc(e.connected(), func(m *Server) bool {
			mode, _ := m.mode(ctx)
			return mode != "leader"
		})
		return len(leaders) == 1, nil
	})
	if err != nil {
		return nil, fmt.Errorf("zktest: no leader: %w", err)
	}
	return leaders[0], nil
}

// Followers waits until every member that is neither stopped, paused nor
// isolated serves clients under one leader, and returns those that follow.
func (e *Ensemble) Followers(ctx context.Context) ([]*Server, error) {
	var followers []*Server
	err := poll(ctx, func() (bool, error) {
		byMode := map[string][]*Server{}
		for _, m := range e.connected() {
			mode, _ := m.mode(ctx)
			byMode[mode] = append(byMode[mode], m)
		}
		followers = byMode["follower"]
		return len(byMode["leader"]) == 1 && len(byMode[""]) == 0, nil
	})
	if err != nil {
		return nil, fmt.Errorf("zktest: the ensemble did not settle: %w", err)
	}
	return followers, nil
}

// Close kills the members and deletes their data.
func (e *Ensemble) Close() error {
	var errs []error
	for _, m := range e.members {
		errs = append(errs, m.Close())
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return errors.Join(append(errs, e.resources.Close())...)
}

// connected returns the members that can talk to each other.
func (e *Ensemble) connected() []*Server {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.DeleteFunc(e.Members(), func(m *Server) bool { return e.isolated[m] || m.state.Load() != running })
}

func (e *Ensemble) inMajority(member *Server) bool {
	connected := e.connected()
	return len(connected) > ensembleSize/2 && slices.Contains(connected, member)
}
