import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.atomic.*;
import org.apache.curator.framework.recipes.barriers.*;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.framework.recipes.queue.*;
import org.apache.curator.framework.recipes.shared.*;
import org.apache.curator.framework.state.ConnectionState;
import org.apache.curator.retry.RetryForever;

/**
 * Curator's counters, queues, barriers and shared values. Each line of input is a verb, a path
 * and arguments, and gets one line in reply. "begin" runs a command in the background, and "end"
 * waits for its reply.
 */
public class DataPeer {
    static CuratorFramework client;
    static final RetryForever retry = new RetryForever(1);
    static final Map<String, Object> recipes = new HashMap<>();
    static final Map<String, BlockingQueue<String>> consumed = new HashMap<>();
    static FutureTask<Object> begun;

    public static void main(String[] args) throws Exception {
        client = CuratorFrameworkFactory.newClient(args[0], retry);
        client.start();
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = in.readLine()) != null; ) {
            System.out.println(run(line.split(" ")));
            System.out.flush();
        }
        System.exit(0);
    }

    static byte[] bytes(String text) { return text.getBytes(StandardCharsets.UTF_8); }

    static String text(byte[] bytes) { return new String(bytes, StandardCharsets.UTF_8); }

    @SuppressWarnings("unchecked")
    static synchronized <T> T recipe(String path, Callable<T> make) throws Exception {
        if (make != null && !recipes.containsKey(path)) recipes.put(path, make.call());
        return (T) recipes.get(path);
    }

    static SharedCount count(String path) throws Exception {
        return recipe(path, () -> {
            SharedCount count = new SharedCount(client, path, 1);
            count.start();
            return count;
        });
    }

    static SharedValue value(String path) throws Exception {
        return recipe(path, () -> {
            SharedValue value = new SharedValue(client, path, bytes("java"));
            value.start();
            return value;
        });
    }

    static Object run(String[] w) throws Exception {
        String path = w.length > 1 ? w[1] : null;
        switch (w[0]) {
            case "begin":
                begun = new FutureTask<>(() -> run(Arrays.copyOfRange(w, 1, w.length)));
                new Thread(begun).start();
                return "ok";
            case "end":
                return begun.get();

            case "add-long":
                return new DistributedAtomicLong(client, path, retry).add(Long.parseLong(w[2])).postValue();
            case "add-int":
                return new DistributedAtomicInteger(client, path, retry).add(Integer.parseInt(w[2])).postValue();
            case "swap":
                return new DistributedAtomicValue(client, path, retry).compareAndSet(bytes(w[2]), bytes(w[3])).succeeded();
            case "allocate":
                return recipe(path, () -> new CachedAtomicLong(new DistributedAtomicLong(client, path, retry), 10))
                        .next().postValue();

            case "count":
                return count(path).getCount();
            case "set-count":
                count(path).setCount(Integer.parseInt(w[2]));
                return "ok";
            case "value":
                return text(value(path).getValue());
            case "set-value":
                value(path).setValue(bytes(w[2]));
                return "ok";
            case "acquire":
                return new InterProcessSemaphoreV2(client, path, count(w[2]))
                        .acquire(Long.parseLong(w[3]), TimeUnit.MILLISECONDS) != null;

            case "set-barrier":
                new DistributedBarrier(client, path).setBarrier();
                return "ok";
            case "remove-barrier":
                new DistributedBarrier(client, path).removeBarrier();
                return "ok";
            case "wait":
                return new DistributedBarrier(client, path).waitOnBarrier(Long.parseLong(w[2]), TimeUnit.MILLISECONDS);
            case "enter":
                recipe(path, () -> new DistributedDoubleBarrier(client, path, Integer.parseInt(w[2]))).enter();
                return "ok";
            case "leave":
                DataPeer.<DistributedDoubleBarrier>recipe(path, null).leave();
                return "ok";

            case "offer":
                return new SimpleDistributedQueue(client, path).offer(bytes(w[2]));
            case "take":
                return text(new SimpleDistributedQueue(client, path).take());
            case "open":
                recipes.put(path, open(path, w[2], w[3]));
                return "ok";
            case "put":
                put(recipe(path, null), w[2], Arrays.asList(w).subList(3, w.length).iterator());
                return "ok";
            case "remove":
                return DataPeer.<DistributedIdQueue<String>>recipe(path, null).remove(w[2]);
            case "consumed":
                return consumed.get(path).take();
            case "drained":
                return String.join(" ", consumed.get(path));
            default:
                throw new IllegalArgumentException(w[0]);
        }
    }

    /** The role is "producer", "plain" or "safe", which is a consumer with a lock path. */
    static QueueBase<String> open(String path, String kind, String role) throws Exception {
        BlockingQueue<String> messages = new LinkedBlockingQueue<>();
        consumed.put(path, messages);
        QueueConsumer<String> consumer = new QueueConsumer<String>() {
            public void consumeMessage(String message) { messages.add(message); }

            public void stateChanged(CuratorFramework client, ConnectionState state) {}
        };
        QueueSerializer<String> serializer = new QueueSerializer<String>() {
            public byte[] serialize(String item) { return bytes(item); }

            public String deserialize(byte[] bytes) { return text(bytes); }
        };
        QueueBuilder<String> builder = QueueBuilder.builder(client, role.equals("producer") ? null : consumer, serializer, path)
                .putInBackground(false);
        if (!role.equals("plain")) builder.lockPath(path + "-locks");
        QueueBase<String> queue = kind.equals("priority") ? builder.buildPriorityQueue(0)
                : kind.equals("delay") ? builder.buildDelayQueue()
                : kind.equals("id") ? builder.buildIdQueue()
                : builder.buildQueue();
        queue.start();
        return queue;
    }

    /** The key is the priority, time or id. A plain queue puts all of items in one node. */
    static void put(QueueBase<String> queue, String key, Iterator<String> items) throws Exception {
        if (queue instanceof DistributedPriorityQueue) {
            ((DistributedPriorityQueue<String>) queue).put(items.next(), Integer.parseInt(key));
        } else if (queue instanceof DistributedDelayQueue) {
            ((DistributedDelayQueue<String>) queue).put(items.next(), Long.parseLong(key));
        } else if (queue instanceof DistributedIdQueue) {
            ((DistributedIdQueue<String>) queue).put(items.next(), key);
        } else {
            ((DistributedQueue<String>) queue).putMulti(() -> items.hasNext() ? items.next() : null);
        }
    }
}
