import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.atomic.AtomicValue;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.cache.CuratorCacheListener;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.framework.recipes.queue.DistributedQueue;
import org.apache.curator.framework.recipes.queue.QueueBuilder;
import org.apache.curator.framework.recipes.queue.QueueConsumer;
import org.apache.curator.framework.recipes.queue.QueueSerializer;
import org.apache.curator.framework.state.ConnectionState;
import org.apache.curator.retry.ExponentialBackoffRetry;
import org.apache.zookeeper.data.Stat;

/** The benchmarks' worker for Curator. job.go describes the messages and the shapes. */
public class Curator {
    public static class Job {
        public List<String> Servers;
        public String Path, Shape, Kind;
        public int Clients, Workers, Paths, Limit, Standing, Size;
        public long Rest, Hold;
    }

    public static class Request {
        public Job Open;
        public long Run, ResetAt;
    }

    public static class Reply {
        public String Error;
        public int Count;
        public long Elapsed;
        public List<Long> Samples = new ArrayList<>();
    }

    interface Run { Reply once(Request request) throws Exception; }
    interface Task { void run(int worker) throws Exception; }
    /** Returns a sample, or a negative number when there is no more to do. */
    interface Step { long take(int worker) throws Exception; }
    interface Lock { AutoCloseable acquire() throws Exception; }

    static final int SESSION_TIMEOUT_MS = 15_000;
    static final long SHORTEST_HOLD_NS = 5_000;

    public static void main(String[] args) throws Exception {
        System.setProperty("zookeeper.sasl.client", "false");
        var json = new ObjectMapper().disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);
        var in = new BufferedReader(new InputStreamReader(System.in));
        Curator open = null;
        for (String line; (line = in.readLine()) != null && !line.equals("null"); ) {
            var request = json.readValue(line, Request.class);
            var reply = new Reply();
            try {
                if (request.Open != null) {
                    open = new Curator(request.Open);
                    open.run = open.setUp();
                } else if (request.Run > 0) {
                    reply = open.run.once(request);
                } else {
                    open.close();
                    open = null;
                }
            } catch (Exception e) {
                open.fail(e);
            }
            if (open != null && open.failed()) {
                reply.Error = open.failure.get().toString();
            }
            System.out.println(json.writeValueAsString(reply));
        }
        System.exit(0);
    }

    final Job job;
    final List<CuratorFramework> sessions = new ArrayList<>();
    final List<Thread> tasks = new ArrayList<>(); // those that outlive a run
    final AtomicReference<Exception> failure = new AtomicReference<>();
    Run run;

    Curator(Job job) { this.job = job; }

    Run setUp() throws Exception {
        return switch (job.Shape) {
            case "cycle" -> cycle();
            case "fresh" -> fresh();
            case "handoff" -> handoff();
            case "reset" -> reset();
            case "try" -> tryLock();
            case "count" -> count();
            case "load" -> this::load;
            case "drain" -> this::drain;
            default -> throw new IllegalArgumentException(job.Shape);
        };
    }

    void fail(Exception e) { failure.compareAndSet(null, e); }

    boolean failed() { return failure.get() != null; }

    void check(boolean ok, String problem) {
        if (!ok) fail(new IllegalStateException(problem));
    }

    List<CuratorFramework> connect(int n) throws Exception {
        for (int i = 0; i < n; i++) {
            var client = CuratorFrameworkFactory.builder()
                .connectString(job.Servers.get(sessions.size() % job.Servers.size()))
                .sessionTimeoutMs(SESSION_TIMEOUT_MS)
                .retryPolicy(new ExponentialBackoffRetry(5, 5)) // as eager as Docent's default
                .ensembleTracker(false) // or it could learn a way round the relay
                .build();
            sessions.add(client);
            client.start();
            if (!client.blockUntilConnected(SESSION_TIMEOUT_MS, MILLISECONDS)) {
                throw new IllegalStateException("no connection");
            }
        }
        return List.copyOf(sessions.subList(sessions.size() - n, sessions.size()));
    }

    /**
     * ZooKeeper 3.8's client sleeps for 100 ms as it closes, holding a monitor that the whole
     * JVM shares. Waking it saves 50 s on 500 sessions.
     */
    void disconnect() throws Exception {
        var senders = Thread.getAllStackTraces().keySet().stream().filter(t -> t.getName().contains("SendThread")).toList();
        var closer = start(0, unused -> together(sessions.size(), i -> sessions.get(i).close()));
        for (; closer.isAlive(); closer.join(1)) {
            senders.stream().filter(t -> t.getState() == Thread.State.TIMED_WAITING).forEach(Thread::interrupt);
        }
        sessions.clear();
    }

    void close() throws Exception {
        fail(new InterruptedException());
        disconnect();
        tasks.forEach(Thread::interrupt);
        for (var task : tasks) task.join();
        System.gc(); // now, rather than during another contender's run
    }

    Thread start(int worker, Task task) {
        var thread = new Thread(() -> {
            try {
                task.run(worker);
            } catch (Exception e) {
                fail(e);
            }
        });
        thread.start();
        return thread;
    }

    void together(int n, Task task) throws Exception {
        var threads = new ArrayList<Thread>();
        for (int i = 0; i < n; i++) threads.add(start(i, task));
        for (var thread : threads) thread.join();
    }

    /** Threads are dear, so the clock sees neither their start nor their end. */
    Reply repeat(long duration, Step step) throws Exception {
        var reply = new Reply();
        CountDownLatch ready = new CountDownLatch(job.Workers), go = new CountDownLatch(1);
        CountDownLatch done = new CountDownLatch(job.Workers), leave = new CountDownLatch(1);
        var began = new long[1];
        var samples = new ArrayList<List<Long>>();
        var threads = new ArrayList<Thread>();
        for (int worker = 0; worker < job.Workers; worker++) {
            var mine = new ArrayList<Long>();
            samples.add(mine);
            threads.add(start(worker, i -> {
                ready.countDown();
                go.await();
                try {
                    for (long sample; (sample = step.take(i)) >= 0; ) {
                        mine.add(sample);
                        if (System.nanoTime() - began[0] >= duration || failed()) break;
                    }
                } finally {
                    done.countDown();
                }
                leave.await();
            }));
        }
        ready.await();
        began[0] = System.nanoTime();
        go.countDown();
        done.await();
        reply.Elapsed = System.nanoTime() - began[0];
        leave.countDown();
        for (var thread : threads) thread.join();
        samples.forEach(reply.Samples::addAll);
        reply.Count = reply.Samples.size();
        return reply;
    }

    Lock newLock(CuratorFramework client, String kind, String path) {
        return switch (kind) {
            case "read" -> adapt(new InterProcessReadWriteLock(client, path).readLock());
            case "write" -> adapt(new InterProcessReadWriteLock(client, path).writeLock());
            case "semaphore" -> new InterProcessSemaphoreV2(client, path, job.Limit + job.Standing)::acquire;
            case "leader" -> () -> {
                var latch = new LeaderLatch(client, path, "candidate");
                latch.start();
                latch.await();
                return latch;
            };
            default -> adapt(new InterProcessMutex(client, path));
        };
    }

    static Lock adapt(InterProcessLock lock) {
        return () -> {
            lock.acquire();
            return lock::release;
        };
    }

    static void sleep(long nanos) {
        for (long end = System.nanoTime() + nanos; nanos > 0; nanos = end - System.nanoTime()) {
            LockSupport.parkNanos(nanos);
        }
    }

    void occupy(AtomicInteger room, int weight, Task first) throws Exception {
        check(room.addAndGet(weight) <= job.Limit, "exclusion violated");
        first.run(0);
        sleep(job.Hold);
        for (long began = System.nanoTime(); System.nanoTime() - began < SHORTEST_HOLD_NS; ) {}
        room.addAndGet(-weight);
    }

    long turn(Lock lock, AtomicInteger room, int weight) throws Exception {
        sleep(job.Rest);
        long began = System.nanoTime();
        try (var held = lock.acquire()) {
            long wait = System.nanoTime() - began;
            occupy(room, weight, i -> {});
            return wait;
        }
    }

    String child(int n) { return job.Path + "/" + n; }

    Run cycle() throws Exception {
        if (job.Standing > 0) {
            var standing = newLock(connect(1).get(0), job.Kind, child(0));
            for (int i = 0; i < job.Standing; i++) standing.acquire();
        }
        var clients = connect(job.Clients);
        boolean mixed = job.Kind.equals("mixed");
        Lock[] usual = new Lock[job.Workers], write = new Lock[job.Workers];
        var turns = new int[job.Workers];
        var rooms = new AtomicInteger[job.Paths];
        Arrays.setAll(rooms, i -> new AtomicInteger());
        for (int i = 0; i < job.Workers; i++) {
            var client = clients.get(i % job.Clients);
            usual[i] = newLock(client, mixed ? "read" : job.Kind, child(i % job.Paths));
            write[i] = mixed ? newLock(client, "write", child(i % job.Paths)) : null;
        }
        return request -> repeat(request.Run, i -> mixed && (i + ++turns[i]) % 5 == 0
            ? turn(write[i], rooms[i % job.Paths], job.Limit)
            : turn(usual[i], rooms[i % job.Paths], 1));
    }

    Run fresh() throws Exception {
        var clients = connect(job.Clients);
        var used = new AtomicInteger();
        return request -> {
            int last = used.get() + job.Size;
            return repeat(request.Run, i -> {
                int n = used.incrementAndGet();
                if (n > last) return -1;
                return turn(newLock(clients.get(i % job.Clients), job.Kind, child(n)), new AtomicInteger(), 1);
            });
        };
    }

    class Line {
        final AtomicInteger room = new AtomicInteger();
        final BlockingQueue<Object> parked = new LinkedBlockingQueue<>(), resume = new LinkedBlockingQueue<>();
        volatile long deadline = System.nanoTime(), released;
        volatile Reply reply = new Reply();

        void stand(Lock mine) throws Exception {
            while (!failed()) {
                var held = mine.acquire();
                long granted = System.nanoTime();
                occupy(room, 1, i -> {
                    reply.Samples.add(granted - released);
                    if (granted - deadline > 0) {
                        parked.put(this);
                        resume.take();
                    }
                });
                released = System.nanoTime();
                held.close();
            }
        }

        void awaitParked() throws Exception {
            while (!failed() && parked.poll(100, MILLISECONDS) == null) {}
        }
    }

    int children(CuratorFramework client) throws Exception {
        Stat stat = client.checkExists().forPath(job.Path);
        return stat == null ? 0 : stat.getNumChildren();
    }

    Run handoff() throws Exception {
        var clients = connect(job.Clients);
        var line = new Line();
        for (int joined = 0, batch = 1 + job.Workers / 100; joined < job.Workers && !failed(); ) {
            for (int end = Math.min(joined + batch, job.Workers); joined < end; joined++) {
                var mine = newLock(clients.get(joined % job.Clients), job.Kind, job.Path);
                tasks.add(start(joined, i -> line.stand(mine)));
            }
            while (!failed() && children(clients.get(0)) < joined) Thread.sleep(1);
        }
        line.awaitParked();
        return request -> {
            line.reply = new Reply();
            line.deadline = System.nanoTime() + request.Run;
            line.resume.put(line);
            line.awaitParked();
            line.reply.Count = line.reply.Samples.size();
            return line.reply;
        };
    }

    Run reset() throws Exception {
        var lock = newLock(connect(1).get(0), job.Kind, job.Path);
        turn(lock, new AtomicInteger(), 1); // creates the directory
        return request -> {
            var reply = new Reply();
            try (var held = lock.acquire()) {
                reply.Samples.add(ChronoUnit.NANOS.between(Instant.EPOCH, Instant.now()) - 1000 * request.ResetAt);
            }
            reply.Count = 1;
            return reply;
        };
    }

    Run tryLock() throws Exception {
        var clients = connect(2);
        new InterProcessMutex(clients.get(0), job.Path).acquire();
        var mutex = new InterProcessMutex(clients.get(1), job.Path);
        return request -> repeat(request.Run, i -> {
            long began = System.nanoTime();
            check(!mutex.acquire(0, MILLISECONDS), "exclusion violated");
            return System.nanoTime() - began;
        });
    }

    /** The threads take turns locally, which spares Curator every collision and its back-off. */
    Run count() throws Exception {
        var counter = new DistributedAtomicLong(connect(1).get(0), job.Path, new ExponentialBackoffRetry(5, 5));
        Set<Long> seen = ConcurrentHashMap.newKeySet();
        return request -> {
            var reply = repeat(request.Run, i -> {
                long began = System.nanoTime();
                AtomicValue<Long> result;
                synchronized (counter) {
                    result = counter.increment();
                }
                check(result.succeeded() && seen.add(result.postValue()), "an add failed or repeated a value");
                return System.nanoTime() - began;
            });
            check(counter.get().postValue() == seen.size(), "the counter differs from the number of adds");
            return reply;
        };
    }

    Reply load(Request request) throws Exception {
        var reply = new Reply();
        var client = connect(1).get(0);
        var loaded = new CountDownLatch(1);
        long began = System.nanoTime();
        try (var cache = CuratorCache.build(client, job.Path)) {
            cache.listenable().addListener(CuratorCacheListener.builder().forInitialized(loaded::countDown).build());
            cache.start();
            loaded.await();
            reply.Elapsed = System.nanoTime() - began;
            reply.Count = cache.size();
            check(reply.Count == job.Size, "the cache lacks nodes");
        }
        disconnect();
        return reply;
    }

    /** A lock path makes delivery at least once, as Docent's is. */
    Reply drain(Request request) throws Exception {
        var reply = new Reply();
        Set<Long> seen = ConcurrentHashMap.newKeySet();
        var closing = new AtomicBoolean();
        var delivered = new CountDownLatch(job.Size);
        var consumer = new QueueConsumer<byte[]>() {
            public void consumeMessage(byte[] item) {
                // Closing one consumer rightly gives its item to another.
                check(seen.add(ByteBuffer.wrap(item).getLong()) || closing.get(), "an item was delivered twice");
                delivered.countDown();
            }
            public void stateChanged(CuratorFramework client, ConnectionState state) {}
        };
        var raw = new QueueSerializer<byte[]>() {
            public byte[] serialize(byte[] item) { return item; }
            public byte[] deserialize(byte[] item) { return item; }
        };
        var onlooker = connect(1).get(0);
        var queues = new ArrayList<DistributedQueue<byte[]>>();
        for (var client : connect(job.Clients)) {
            queues.add(QueueBuilder.builder(client, consumer, raw, job.Path).lockPath(job.Path + "-locks").buildQueue());
        }
        long began = System.nanoTime();
        together(queues.size(), i -> queues.get(i).start());
        delivered.await(request.Run, NANOSECONDS);
        do {
            reply.Count = job.Size - children(onlooker);
            reply.Elapsed = System.nanoTime() - began;
        } while (reply.Count < job.Size && reply.Elapsed < request.Run);
        check(seen.size() >= reply.Count, "items went undelivered");
        closing.set(true);
        for (var queue : queues) queue.close();
        disconnect();
        return reply;
    }
}
