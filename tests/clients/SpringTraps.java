import java.util.function.Supplier;
import org.springframework.core.NestedRuntimeException;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.RedisTemplate;
import org.springframework.data.redis.support.atomic.RedisAtomicLong;

/** Prints the result, or the server's error, of each call. */
public class SpringTraps {
    static void print(Supplier<Long> call) {
        try {
            System.out.println(call.get());
        } catch (NestedRuntimeException error) {
            System.out.println(error.getMostSpecificCause().getMessage());
        }
    }

    public static void main(String[] arguments) {
        var address = LettuceConnectionFactory.createRedisConfiguration(System.getenv("URL"));
        var factory = new LettuceConnectionFactory(address);
        factory.start();
        for (int start = 0; start < 2; start++) {
            print(() -> new RedisAtomicLong("order", factory, 1000).incrementAndGet());
        }

        var template = new RedisTemplate<String, Long>();
        template.setConnectionFactory(factory);
        template.afterPropertiesSet();
        print(() -> template.opsForValue().increment("invoice"));
        factory.destroy();
    }
}
