import io.lettuce.core.cluster.ClusterClientOptions;
import io.lettuce.core.cluster.ClusterTopologyRefreshOptions;
import java.time.Duration;
import java.util.Set;
import java.util.function.Function;
import org.redisson.Redisson;
import org.redisson.config.Config;
import redis.clients.jedis.HostAndPort;

/** Java's cluster clients. programs.rs describes the protocol. */
public class Cluster {
    static final String SEED = System.getenv("SEED");

    static Function<String, Object> jedis() {
        var client = redis.clients.jedis.RedisClusterClient.builder()
                .nodes(Set.of(HostAndPort.from(SEED)))
                .maxTotalRetriesDuration(Duration.ofSeconds(3))
                .build();
        return client::incr;
    }

    static Function<String, Object> lettuce() {
        var client = io.lettuce.core.cluster.RedisClusterClient.create("redis://" + SEED);
        var refresh = ClusterTopologyRefreshOptions.builder()
                .enablePeriodicRefresh(Duration.ofSeconds(1))
                .build();
        client.setOptions(ClusterClientOptions.builder().topologyRefreshOptions(refresh).build());
        return client.connect().sync()::incr;
    }

    static Function<String, Object> redisson() {
        var config = new Config();
        config.useClusterServers().addNodeAddress("redis://" + SEED).setScanInterval(1000);
        var client = Redisson.create(config);
        return tag -> client.getAtomicLong(tag).incrementAndGet();
    }

    static void work(String name, Function<String, Object> increment, long pauseMs) {
        int tags = Integer.parseInt(System.getenv("TAGS"));
        for (int turn = 0; !System.out.checkError(); turn++) {
            String tag = name + "-" + turn % tags;
            try {
                System.out.println(tag + " returned " + increment.apply(tag));
            } catch (RuntimeException error) {
                System.out.println(tag + " failed " + error + ", from " + error.getCause());
            }
            try {
                Thread.sleep(pauseMs);
            } catch (InterruptedException interrupted) {
                throw new IllegalStateException(interrupted);
            }
        }
        System.exit(1);
    }

    public static void main(String[] arguments) {
        var redisson = redisson();
        var lettuce = lettuce();
        var jedis = jedis();
        long pauseMs = Long.parseLong(System.getenv("PAUSE_MS"));
        // Redisson fails the requests in flight when it drops a node. Only a busy one shows that.
        new Thread(() -> work("redisson", redisson, 2)).start();
        new Thread(() -> work("lettuce", lettuce, pauseMs)).start();
        work("jedis", jedis, pauseMs);
    }
}
