import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.stream.Collectors;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.leader.*;
import org.apache.curator.framework.recipes.locks.*;
import org.apache.curator.retry.RetryNTimes;

/** Curator's locks and elections, driven by the requests that remote.go describes. */
public class CuratorHost {
    static final PrintStream out = new PrintStream(System.out, true, UTF_8);
    static final Map<String, CuratorFramework> sessions = new ConcurrentHashMap<>();
    static final Map<String, Actor> actors = new ConcurrentHashMap<>();

    public static void main(String[] args) throws Exception {
        System.setProperty("zookeeper.sasl.client", "false");
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line; (line = in.readLine()) != null; ) {
            List<String> fields = List.of(line.split("\t", -1));
            Actor actor = actors.computeIfAbsent(fields.get(0), name -> new Actor());
            actor.thread.execute(() -> {
                StringBuilder reply = new StringBuilder(fields.get(0));
                try {
                    List<String> results = actor.run(fields.get(1), fields.subList(2, fields.size()));
                    reply.append("\tok");
                    results.forEach(result -> reply.append('\t').append(result));
                } catch (Throwable e) {
                    reply.append("\terror\t").append(e.toString().replace('\n', ' '));
                }
                out.println(reply);
            });
        }
        System.exit(0);
    }

    static class Actor {
        final Executor thread = Executors.newSingleThreadExecutor();
        final CountDownLatch revoked = new CountDownLatch(1);
        CuratorFramework client;
        String recipe, path, id;
        int limit;

        InterProcessLock lock;
        InterProcessReadWriteLock readWrite;
        AutoCloseable hold;
        volatile Thread acquirer;

        List<String> run(String command, List<String> args) throws Exception {
            switch (command) {
                case "connect":
                    return List.of(connect(args.get(0), Integer.parseInt(args.get(1))));
                case "disconnect":
                    new Thread(client::close).start(); // ZooKeeper's client sleeps as it closes.
                    break;
                case "open":
                    client = sessions.get(args.get(0));
                    recipe = args.get(1);
                    path = args.get(2);
                    id = args.get(3);
                    limit = Integer.parseInt(args.get(4));
                    lock = newLock();
                    break;
                case "acquire":
                    acquirer = Thread.currentThread();
                    hold = acquire();
                    break;
                case "awaits-permit":
                    return List.of(String.valueOf(actors.get(args.get(0)).awaitsPermit()));
                case "release":
                    hold.close();
                    break;
                case "increment":
                    int n = Integer.parseInt(new String(client.getData().forPath(args.get(0)), UTF_8));
                    client.setData().forPath(args.get(0), String.valueOf(n + 1).getBytes(UTF_8));
                    break;
                case "downgrade":
                    readWrite.readLock().acquire();
                    hold.close();
                    hold = readWrite.readLock()::release;
                    break;
                case "make-revocable":
                    ((InterProcessMutex) lock).makeRevocable(mutex -> revoked.countDown());
                    break;
                case "await-revocation":
                    revoked.await();
                    break;
                case "revoke":
                    Revoker.attemptRevoke(client, ((InterProcessMutex) lock).getParticipantNodes().iterator().next());
                    break;
                case "ids":
                    return participants().stream().map(Participant::getId).collect(Collectors.toList());
                case "leader":
                    return List.of(leader().getId());
                default:
                    throw new IllegalArgumentException(command);
            }
            return List.of();
        }

        String connect(String servers, int timeoutMs) throws Exception {
            client = CuratorFrameworkFactory.newClient(servers, timeoutMs, timeoutMs, new RetryNTimes(3, 100));
            client.start();
            client.blockUntilConnected();
            String session = String.valueOf(client.getZookeeperClient().getZooKeeper().getSessionId());
            sessions.put(session, client);
            return session;
        }

        InterProcessLock newLock() {
            readWrite = new InterProcessReadWriteLock(client, path, id.getBytes(UTF_8));
            switch (recipe) {
                case "InterProcessMutex":
                    return new InterProcessMutex(client, path);
                case "InterProcessSemaphoreMutex":
                    return new InterProcessSemaphoreMutex(client, path);
                case "write lock":
                    return readWrite.writeLock();
                case "read lock":
                    return readWrite.readLock();
                default:
                    return null;
            }
        }

        AutoCloseable acquire() throws Exception {
            switch (recipe) {
                case "InterProcessSemaphoreV2":
                    InterProcessSemaphoreV2 semaphore = new InterProcessSemaphoreV2(client, path, limit);
                    semaphore.setNodeData(id.getBytes(UTF_8));
                    return semaphore.acquire();
                case "LeaderLatch":
                    LeaderLatch latch = new LeaderLatch(client, path, id);
                    latch.start();
                    latch.await();
                    return latch;
                case "LeaderSelector":
                    CountDownLatch leading = new CountDownLatch(1);
                    LeaderSelector selector = selector(leading);
                    selector.start();
                    leading.await();
                    return selector;
                default:
                    lock.acquire();
                    return lock::release;
            }
        }

        /** Reports whether the semaphore itself, rather than a request, is what keeps this actor waiting. */
        boolean awaitsPermit() {
            StackTraceElement[] stack = acquirer.getStackTrace();
            int caller = 0;
            while (stack[caller].getMethodName().startsWith("wait")) {
                caller++;
            }
            return caller > 0 && stack[caller].getClassName().equals(InterProcessSemaphoreV2.class.getName());
        }

        /** Returns a selector that leads until it is closed. */
        LeaderSelector selector(CountDownLatch leading) {
            LeaderSelector selector = new LeaderSelector(client, path, new LeaderSelectorListenerAdapter() {
                @Override
                public void takeLeadership(CuratorFramework client) throws InterruptedException {
                    leading.countDown();
                    Thread.sleep(Long.MAX_VALUE);
                }
            });
            selector.setId(id);
            return selector;
        }

        Collection<Participant> participants() throws Exception {
            return recipe.equals("LeaderLatch") ? new LeaderLatch(client, path).getParticipants() : selector(null).getParticipants();
        }

        Participant leader() throws Exception {
            return recipe.equals("LeaderLatch") ? new LeaderLatch(client, path).getLeader() : selector(null).getLeader();
        }
    }
}
