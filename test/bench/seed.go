package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/test/bench/worker"
)

// seeded reports whether a job works on nodes that must be there before each run. All
// contenders use the same ones.
func seeded(j job) bool {
	return slices.Contains([]worker.Shape{worker.Get, worker.Set, worker.Load, worker.Drain}, j.Shape)
}

// A seeder makes those nodes, with none of the contenders' code above go-zookeeper.
type seeder struct {
	conn  *zk.Conn
	items uint64
}

func (s *seeder) close() {
	if s.conn != nil {
		s.conn.Close()
	}
}

func (s *seeder) seed(ctx context.Context, server string, j job) (err error) {
	if s.conn == nil {
		if s.conn, err = worker.DialZK(ctx, server); err != nil {
			return err
		}
	}
	payload, anyone := make([]byte, worker.PayloadSize), zk.WorldACL(zk.PermAll)
	_, err = s.conn.Create(j.Path, payload, 0, anyone)
	if err != nil && !errors.Is(err, zk.ErrNodeExists) {
		return err
	}

	var creates []any
	switch {
	case j.Shape == worker.Load && err == nil: // directories of 500 nodes, to Size with the root
		var dir string
		for i := range j.Size - 1 {
			path := fmt.Sprint(dir, "/", i)
			if i%500 == 0 {
				dir = fmt.Sprint(j.Path, "/", i)
				path = dir
			}
			creates = append(creates, &zk.CreateRequest{Path: path, Data: payload, Acl: anyone})
		}
	case j.Shape == worker.Drain: // as many items as the last run took
		_, stat, err := s.conn.Exists(j.Path)
		if err != nil {
			return err
		}
		for range j.Size - int(stat.NumChildren) {
			s.items++
			binary.BigEndian.PutUint64(payload, s.items)
			item := slices.Concat([]byte{0, 1, 0, 1, 1}, binary.BigEndian.AppendUint32(nil, worker.PayloadSize), payload, []byte{2})
			creates = append(creates, &zk.CreateRequest{Path: j.Path + "/queue-", Data: item, Acl: anyone, Flags: zk.FlagSequence})
		}
	}
	for batch := range slices.Chunk(creates, 1000) {
		if _, err := s.conn.Multi(batch...); err != nil {
			return err
		}
	}
	return nil
}
