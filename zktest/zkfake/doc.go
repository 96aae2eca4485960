// Package zkfake is ZooKeeper in memory, for tests that should need no Java. It speaks the
// wire protocol through a dialer, so the real client runs on it unchanged.
//
//	ensemble := zkfake.Start(t)
//	client, err := framework.Connect(ctx, ensemble.Addr(), framework.WithDialer(ensemble.Dial))
//
// It opens no socket, so it works under [testing/synctest] as well as in real time. Start it
// inside the bubble, and a session timeout passes in an instant.
//
// A [Relay] breaks the network of the clients that dial through it. With [WithServers], the
// [Ensemble] has a leader and followers, which can be stalled, isolated and stopped. Names
// are those of package [zktest], which does the same with real servers.
//
// The servers behave like ZooKeeper 3.8 with TTL nodes enabled. They have no TLS, SASL,
// quotas, reconfiguration or four-letter words.
//
// Every value is safe for concurrent use.
package zkfake
