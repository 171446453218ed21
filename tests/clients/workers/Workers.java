import io.lettuce.core.api.sync.RedisCommands;
import java.net.URI;
import java.time.Duration;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.function.Supplier;
import me.ahoo.cosid.segment.IdSegmentDistributor;
import me.ahoo.cosid.segment.IdSegmentDistributorDefinition;
import me.ahoo.cosid.segment.SegmentChainId;
import me.ahoo.cosid.spring.redis.SpringRedisIdSegmentDistributorFactory;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.core.script.RedisScript;
import org.springframework.data.redis.support.atomic.RedisAtomicLong;
import redis.clients.jedis.RedisClient;

/** Java's counters. mod.rs describes the protocol. */
public class Workers {
    /** One client of each library for a server, which threads share as in an application. */
    record Clients(
            RedisClient jedis,
            RedisCommands<String, String> lettuce,
            StringRedisTemplate spring,
            RedissonClient redisson) {

        static Clients connect(String url) {
            URI uri = URI.create(url);
            var factory = new LettuceConnectionFactory(uri.getHost(), uri.getPort());
            factory.start();
            var config = new Config();
            config.useSingleServer().setAddress(url);
            return new Clients(
                    RedisClient.create(url),
                    io.lettuce.core.RedisClient.create(url).connect().sync(),
                    new StringRedisTemplate(factory),
                    Redisson.create(config));
        }
    }

    /** Given clients and a key, makes one worker's way to draw an ID. */
    interface Case extends BiFunction<Clients, String, Supplier<Object>> {}

    static final RedisScript<Long> SEED_AND_INCREMENT = RedisScript.of("""
            if redis.call('EXISTS', KEYS[1]) == 0 then
                redis.call('SET', KEYS[1], ARGV[1])
                redis.call('EXPIRE', KEYS[1], 86400)
            end
            return redis.call('INCR', KEYS[1])
            """, Long.class);

    static Map<String, Case> cases() {
        Map<String, Case> cases = new LinkedHashMap<>();
        cases.put("jedis", (clients, key) -> () -> clients.jedis.incr(key));
        cases.put("lettuce", (clients, key) -> () -> clients.lettuce.incr(key));
        cases.put("spring-template", (clients, key) -> () -> {
            clients.spring.opsForValue().setIfAbsent(key, "1000", Duration.ofDays(1));
            return clients.spring.opsForValue().increment(key);
        });
        cases.put("spring-hash", (clients, key) ->
                () -> clients.spring.opsForHash().increment(key, "order", 1));
        cases.put("spring-atomic", (clients, key) ->
                () -> atomicLong(clients, key).incrementAndGet());
        cases.put("spring-update", (clients, key) -> () -> {
            pause(5);
            return atomicLong(clients, key).updateAndGet(last -> last + 1);
        });
        cases.put("spring-script", (clients, key) ->
                () -> clients.spring.execute(SEED_AND_INCREMENT, List.of(key), "1000"));
        cases.put("redisson-atomic", (clients, key) -> {
            var counter = clients.redisson.getAtomicLong(key);
            counter.compareAndSet(0, 1000);
            return counter::incrementAndGet;
        });
        // A new generator has no block yet, so each draw takes one of the default size.
        cases.put("redisson-generator", (clients, key) ->
                () -> clients.redisson.getIdGenerator(key).nextId());
        cases.put("redisson-small-blocks", (clients, key) -> {
            var generator = clients.redisson.getIdGenerator(key);
            generator.tryInit(1001, 5);
            return generator::nextId;
        });
        cases.put("cosid", CosIdChains::new);
        return cases;
    }

    /** Replaces its chain now and then, since an old one holds enough IDs to miss every fault. */
    static class CosIdChains implements Supplier<Object> {
        static final int IDS_PER_CHAIN = 40;
        final IdSegmentDistributor distributor;
        SegmentChainId chain;
        int drawn;

        CosIdChains(Clients clients, String key) {
            distributor = new SpringRedisIdSegmentDistributorFactory(clients.spring)
                    .create(new IdSegmentDistributorDefinition("shop", key, 1000, 10));
            chain = new SegmentChainId(distributor);
        }

        @Override
        public Object get() {
            long id = chain.generate();
            if (++drawn % IDS_PER_CHAIN == 0) {
                chain.close();
                chain = new SegmentChainId(distributor);
            }
            return id;
        }
    }

    static RedisAtomicLong atomicLong(Clients clients, String key) {
        return new RedisAtomicLong(key, clients.spring.getRequiredConnectionFactory());
    }

    static void pause(int times) {
        try {
            Thread.sleep(times * Long.parseLong(System.getenv("PAUSE_MS")));
        } catch (InterruptedException interrupted) {
            throw new IllegalStateException(interrupted);
        }
    }

    static void work(String label, Supplier<Supplier<Object>> prepare) {
        Supplier<Object> draw = null;
        while (!System.out.checkError()) {
            try {
                if (draw == null) {
                    draw = prepare.get();
                }
                System.out.println(label + " returned " + draw.get());
            } catch (RuntimeException error) {
                System.out.println(label + " failed " + error + ", from " + error.getCause());
            }
            pause(1);
        }
        System.exit(1);
    }

    public static void main(String[] arguments) {
        String[] targets = System.getenv("WORKERS").split(" ");
        Map<String, Clients> byUrl = new HashMap<>();
        for (String target : targets) {
            byUrl.computeIfAbsent(target.split("@")[1], Clients::connect);
        }
        cases().forEach((name, prepare) -> {
            for (int worker = 0; worker < targets.length; worker++) {
                String[] prefixAndUrl = targets[worker].split("@");
                String label = name + " " + worker, key = prefixAndUrl[0] + ":" + name;
                Clients clients = byUrl.get(prefixAndUrl[1]);
                new Thread(() -> work(label, () -> prepare.apply(clients, key))).start();
            }
        });
    }
}
