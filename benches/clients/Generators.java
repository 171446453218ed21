import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;
import java.util.function.LongSupplier;
import me.ahoo.cosid.segment.SegmentChainId;
import me.ahoo.cosid.spring.redis.SpringRedisIdSegmentDistributor;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;

/**
 * Generators.java IDGEN REDIS FOLDER: prints how many IDs a second one thread gets from libraries
 * that keep blocks of IDs in the process. The servers keep their files in FOLDER.
 */
public class Generators {
    static final int ROUNDS = 5;
    static final long ROUND_NANOS = 500_000_000;
    static final String HOST = "127.0.0.1";

    /** The clients of one running server. */
    record Server(StringRedisTemplate spring, RedissonClient redisson) {}

    /** A library's generator, and the last ID that it gave. */
    static class Generator {
        final LongSupplier next;
        long last;

        Generator(LongSupplier next) {
            this.next = next;
        }

        double idsPerSecond() {
            long began = System.nanoTime(), ids = 0;
            while (System.nanoTime() - began < ROUND_NANOS) {
                for (int batch = 0; batch < 1000; batch++, ids++) {
                    long id = next.getAsLong();
                    if (id <= last) {
                        throw new IllegalStateException(id + " came after " + last);
                    }
                    last = id;
                }
            }
            return ids * 1e9 / (System.nanoTime() - began);
        }
    }

    /** Runs `program` in a folder of its own, with a free port for `PORT` in `flags`. */
    static Server start(String program, String flags, Path parent) throws Exception {
        int port;
        try (var socket = new ServerSocket(0, 1, InetAddress.getByName(HOST))) {
            port = socket.getLocalPort();
        }
        List<String> command = new ArrayList<>(List.of(program));
        command.addAll(List.of(flags.replace("PORT", "" + port).split(" ")));
        Path folder = Files.createTempDirectory(parent, "server"), log = folder.resolve("log");
        var builder = new ProcessBuilder(command).directory(folder.toFile());
        builder.environment().keySet().removeIf(name -> name.startsWith("IDGEN_"));
        Process process = builder.redirectErrorStream(true).redirectOutput(log.toFile()).start();
        Runtime.getRuntime().addShutdownHook(
                new Thread(() -> process.destroyForcibly().onExit().join()));
        while (!listens(port)) {
            if (!process.isAlive()) {
                throw new IOException(program + " did not start: " + Files.readString(log));
            }
            Thread.sleep(20);
        }

        var factory = new LettuceConnectionFactory(HOST, port);
        factory.start();
        var config = new Config();
        config.useSingleServer().setAddress("redis://" + HOST + ":" + port);
        return new Server(new StringRedisTemplate(factory), Redisson.create(config));
    }

    static boolean listens(int port) {
        try (var socket = new Socket(HOST, port)) {
            return true;
        } catch (IOException refused) {
            return false;
        }
    }

    static LongSupplier cosId(Server server, long step) {
        var distributor =
                new SpringRedisIdSegmentDistributor("bench", "step" + step, 0, step, server.spring);
        return new SegmentChainId(distributor)::generate;
    }

    static LongSupplier redisson(Server server, long block) {
        var generator = server.redisson.getIdGenerator("block" + block);
        generator.tryInit(1, block);
        return generator::nextId;
    }

    /** The servers take turns, so that a change in the machine's speed touches them all. */
    static void printRow(String name, List<Server> servers, Function<Server, LongSupplier> open) {
        List<Generator> generators = servers.stream().map(open).map(Generator::new).toList();
        // This round is for the compiler.
        generators.forEach(Generator::idsPerSecond);
        double[][] rates = new double[servers.size()][ROUNDS];
        for (int round = 0; round < ROUNDS; round++) {
            for (int side = 0; side < servers.size(); side++) {
                rates[side][round] = generators.get(side).idsPerSecond() / 1e6;
            }
        }
        System.out.print("| " + name);
        for (double[] side : rates) {
            Arrays.sort(side);
            System.out.printf(
                    " | %.2fM/s (%.2f to %.2f)", side[ROUNDS / 2], side[0], side[ROUNDS - 1]);
        }
        System.out.println(" |");
    }

    static void compare(String idgen, String redis, Path folder) throws Exception {
        String redisFlags = "--bind " + HOST + " --port PORT";
        List<Server> servers = List.of(
                start(idgen, "--listen " + HOST + ":PORT --init --store sqlite://ids.db", folder),
                start(redis, redisFlags + " --appendonly yes --appendfsync always", folder),
                start(redis, redisFlags, folder));
        System.out.println("| generator | idgen | Redis, appendfsync always | Redis, no log |");
        System.out.println("|---|---|---|---|");
        printRow("CosId's chain, step 10 (default)", servers, server -> cosId(server, 10));
        printRow("CosId's chain, step 1,000", servers, server -> cosId(server, 1000));
        printRow("Redisson's generator, blocks of 5,000 (default)", servers,
                server -> redisson(server, 5000));
        printRow("Redisson's generator, blocks of 500,000", servers,
                server -> redisson(server, 500_000));
    }

    /** The libraries' threads would keep the process alive, so it exits either way. */
    public static void main(String[] arguments) {
        try {
            compare(arguments[0], arguments[1], Path.of(arguments[2]));
            System.exit(0);
        } catch (Exception error) {
            error.printStackTrace();
            System.exit(1);
        }
    }
}
