import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.TimeUnit;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryNTimes;

/** One Curator mutex under a digest login. The arguments are the servers, user:password and the path. */
public class LoginPeer {
    public static void main(String[] args) throws Exception {
        System.setProperty("zookeeper.sasl.client", "false");
        CuratorFramework client = CuratorFrameworkFactory.builder()
            .connectString(args[0])
            .authorization("digest", args[1].getBytes(UTF_8))
            .retryPolicy(new RetryNTimes(3, 100))
            .build();
        client.start();
        InterProcessMutex mutex = new InterProcessMutex(client, args[2]);
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String command; (command = in.readLine()) != null; ) {
            if (command.equals("acquire")) {
                System.out.println(mutex.acquire(1, TimeUnit.MINUTES));
            } else {
                mutex.release();
                System.out.println("released");
            }
        }
        System.exit(0);
    }
}
