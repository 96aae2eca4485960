package session

import (
	"bytes"
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/retry"
)

// configPath is where an ensemble publishes its members. A lone server leaves it empty.
const configPath = "/zookeeper/config"

var errOtherConfig = errors.New("it serves another configuration")

// servers returns the addresses to try, in a slice that the caller may change. Those
// that the user gave are always among them.
func (p *Pool) servers() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Concat(p.config.Servers, p.members)
}

// followEnsemble keeps p.members up with reconfigurations.
//
// The addresses that members know each other by may be out of our reach, or lead to
// another ZooKeeper from here. Trying the first kind would use up the time that a lease
// has to reconnect, and the second could give a lock two holders. So an address is used
// only once it has served us this very configuration.
func (p *Pool) followEnsemble(ctx context.Context) {
	var (
		config []byte
		probes sync.WaitGroup
		stop   = func() {}
	)
	defer func() { stop() }()
	err := p.Follow(ctx, func(s *Session, w *Watcher) error {
		r := s.ReadWatched(ctx, proto.Get, configPath, w)
		if r.Err != nil || bytes.Equal(r.Data, config) {
			return IgnoreMissing(r.Err)
		}
		stop()
		probing, cancel := context.WithCancel(ctx)
		config, stop = r.Data, func() {
			cancel()
			probes.Wait()
		}
		listed := parseMembers(string(config))
		p.mu.Lock()
		p.members = slices.DeleteFunc(p.members, func(server string) bool { return !slices.Contains(listed, server) })
		p.mu.Unlock()
		known := p.servers()
		for _, server := range listed {
			if !slices.Contains(known, server) {
				probes.Go(func() { p.adopt(probing, server, r.Data) })
			}
		}
		return nil
	})
	if ctx.Err() == nil && !errors.Is(err, ErrClosed) {
		p.config.Log.Warn("cannot follow the ensemble's configuration", "error", err)
	}
}

// adopt adds server to the members as soon as it serves config.
func (p *Pool) adopt(ctx context.Context, server string, config []byte) {
	trial := p.config
	trial.Servers, trial.Fixed, trial.Log, trial.Observe = []string{server}, true, nil, nil
	err := retry.Do(ctx, retry.Exponential(100*time.Millisecond, 10*time.Minute, -1), func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, longestPatience/4)
		defer cancel()
		probe := NewPool(trial)
		defer probe.Close()
		err := probe.Follow(ctx, func(s *Session, _ *Watcher) error {
			r := s.Ask(ctx, proto.Get, configPath)
			switch {
			case r.Err != nil:
				return r.Err
			case !bytes.Equal(r.Data, config):
				return errOtherConfig
			}
			return ErrStop
		})
		if err != nil {
			p.config.Log.Debug("cannot use a member of the ensemble", "server", server, "error", err)
		}
		return err
	})
	if err == nil {
		p.mu.Lock()
		p.members = append(p.members, server)
		p.mu.Unlock()
		p.config.Log.Info("found a member of the ensemble", "server", server)
	}
}

// parseMembers returns the client addresses in lines such as
// "server.1=zk1:2888:3888:participant;0.0.0.0:2181". It returns none for version 0,
// which an ensemble keeps unless it can be reconfigured.
func parseMembers(config string) (servers []string) {
	for line := range strings.Lines(config) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		if key == "version" && value == "0" {
			return nil
		}
		quorum, clients, _ := strings.Cut(value, ";")
		if !strings.HasPrefix(key, "server.") {
			continue
		}
		// A second client address is the one for TLS.
		for client := range strings.SplitSeq(clients, ";") {
			host, port := cutPort(client)
			if host == "" || net.ParseIP(host).IsUnspecified() {
				host = quorumHost(quorum)
			}
			if server, err := parseServer(net.JoinHostPort(host, port)); err == nil && !slices.Contains(servers, server) {
				servers = append(servers, server)
			}
		}
	}
	return servers
}

// cutPort splits at the last colon, as the server may write an IPv6 address without brackets.
func cutPort(address string) (host, port string) {
	i := strings.LastIndexByte(address, ':')
	return strings.Trim(address[:max(i, 0)], "[]"), address[i+1:]
}

func quorumHost(addresses string) string {
	end := ":"
	if strings.HasPrefix(addresses, "[") {
		end = "]"
	}
	host, _, _ := strings.Cut(addresses, end)
	return strings.TrimPrefix(host, "[")
}
