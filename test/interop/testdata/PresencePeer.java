import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.Closeable;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.nodes.GroupMember;
import org.apache.curator.framework.recipes.nodes.PersistentNode;
import org.apache.curator.framework.recipes.nodes.PersistentTtlNode;
import org.apache.curator.retry.RetryForever;
import org.apache.curator.x.discovery.ServiceDiscovery;
import org.apache.curator.x.discovery.ServiceDiscoveryBuilder;
import org.apache.curator.x.discovery.ServiceInstance;
import org.apache.curator.x.discovery.ServiceProvider;
import org.apache.curator.x.discovery.ServiceType;
import org.apache.curator.x.discovery.UriSpec;
import org.apache.curator.x.discovery.details.JsonInstanceSerializer;
import org.apache.zookeeper.CreateMode;

/**
 * Curator's caches, nodes, groups, discovery and compression. A request is a line of
 * tab-separated words: a command, a path and arguments. The reply is "ok" or "error", a tab and text.
 */
public class PresencePeer {
    /** A payload of a class of the application's own. */
    public static class Details {
        public String zone;

        @Override
        public String toString() { return "Details(" + zone + ")"; }
    }

    static CuratorFramework client;
    static final Map<String, Closeable> open = new HashMap<>(); // by path

    public static void main(String[] args) throws Exception {
        client = CuratorFrameworkFactory.newClient(args[0], 60_000, 60_000, new RetryForever(10));
        client.start();
        var in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        var out = new PrintStream(System.out, true, UTF_8);
        for (String line; (line = in.readLine()) != null; ) {
            String[] words = line.split("\t", -1);
            try {
                out.println("ok\t" + run(words[0], words[1], words));
            } catch (Exception e) {
                out.println("error\t" + e.toString().replace('\n', ' '));
            }
        }
        System.exit(0);
    }

    static Object run(String command, String path, String[] w) throws Exception {
        switch (command) {
            case "close" -> open.remove(path).close();
            case "put" -> client.create().orSetData().creatingParentsIfNeeded().forPath(path, bytes(w[2]));
            case "put null" -> client.create().creatingParentsIfNeeded().forPath(path, null);
            case "delete" -> client.delete().deletingChildrenIfNeeded().forPath(path);
            case "create compressed" -> client.create().compressed().creatingParentsIfNeeded().forPath(path, bytes(w[2]));
            case "set compressed" -> client.setData().compressed().forPath(path, bytes(w[2]));
            case "get compressed" -> { return text(client.getData().decompressed().forPath(path)); }

            case "cache" -> keep(path, CuratorCache.build(client, path)).start();
            case "cached" -> {
                return ((CuratorCache) open.get(path)).stream()
                        .map(n -> n.getPath() + "=" + text(n.getData()) + "@" + n.getStat().getMzxid())
                        .sorted().collect(Collectors.joining(" "));
            }

            case "node" -> {
                var node = keep(path, new PersistentNode(client, CreateMode.valueOf(w[2]), Boolean.parseBoolean(w[3]), path, bytes(w[4])));
                node.start();
                node.waitForInitialCreate(1, TimeUnit.MINUTES);
                return node.getActualPath();
            }
            case "ttl node" -> {
                var node = keep(path, new PersistentTtlNode(client, path, Long.parseLong(w[2]), bytes(w[3])));
                node.start();
                node.waitForInitialCreate(1, TimeUnit.MINUTES);
            }

            case "join" -> keep(path, new GroupMember(client, path, w[2], bytes(w[3]))).start();
            case "set payload" -> ((GroupMember) open.get(path)).setThisData(bytes(w[2]));
            case "members" -> {
                var members = new TreeMap<String, String>();
                ((GroupMember) open.get(path)).getCurrentMembers().forEach((id, data) -> members.put(id, text(data)));
                return members;
            }

            case "register" -> registry(path).registerService(ServiceInstance.builder()
                    .name("api").id(w[2]).serviceType(ServiceType.valueOf(w[3])).payload(payload(w[4])).enabled(Boolean.parseBoolean(w[5]))
                    .address("java.test").port(80).sslPort(443).registrationTimeUTC(1700000000123L)
                    .uriSpec(new UriSpec("{scheme}://{address}:{ssl-port}/{name}/{[}{id}{]}")).build());
            case "names" -> { return registry(path).queryForNames(); }
            case "instances" -> {
                return registry(path).queryForInstances("api").stream().map(PresencePeer::describe).sorted().collect(Collectors.joining("; "));
            }
            case "payload" -> {
                Object payload = registry(path).queryForInstance("api", w[2]).getPayload();
                return payload == null ? "null" : payload.getClass().getSimpleName() + " " + payload;
            }
            case "provide" -> keep(path + "/api", registry(path).serviceProviderBuilder().serviceName("api").build()).start();
            case "provided" -> {
                return ((ServiceProvider<?>) open.get(path + "/api")).getAllInstances().stream()
                        .map(i -> i.getId() + ":" + i.getPort()).sorted().collect(Collectors.joining(" "));
            }
            default -> throw new IllegalArgumentException(command);
        }
        return "";
    }

    @SuppressWarnings("unchecked")
    static ServiceDiscovery<Object> registry(String path) throws Exception {
        if (!open.containsKey(path)) {
            // Without the compatible mode, the serializer writes the field "enabled".
            keep(path, ServiceDiscoveryBuilder.builder(Object.class).client(client).basePath(path)
                    .serializer(new JsonInstanceSerializer<>(Object.class, false)).build()).start();
        }
        return (ServiceDiscovery<Object>) open.get(path);
    }

    static Object payload(String kind) {
        var details = new Details();
        details.zone = "east";
        return switch (kind) {
            case "string" -> "héllo";
            case "class" -> details;
            case "map" -> new HashMap<>(Map.of("zone", "east"));
            case "list" -> new ArrayList<>(List.of("a", "b"));
            default -> null;
        };
    }

    static String describe(ServiceInstance<Object> i) {
        return String.format("%s %s %s %s %s %d %s %s %s", i.getId(), i.getName(), i.getAddress(), i.getPort(), i.getSslPort(),
                i.getRegistrationTimeUTC(), i.getServiceType(), i.isEnabled(), i.getUriSpec() == null ? null : i.buildUriSpec());
    }

    static <T extends Closeable> T keep(String path, T recipe) {
        open.put(path, recipe);
        return recipe;
    }

    static byte[] bytes(String text) { return text.getBytes(UTF_8); }

    static String text(byte[] data) { return data == null ? "" : new String(data, UTF_8); }
}
