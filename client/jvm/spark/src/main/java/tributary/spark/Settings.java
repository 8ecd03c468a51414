package tributary.spark;

import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;
import org.apache.spark.SparkConf;
import org.apache.spark.network.util.JavaUtils;
import org.apache.spark.sql.internal.SQLConf;
import scala.Tuple2;
import tributary.ClientOptions;

/** The spark.tributary.* settings, checked. */
final class Settings {
    private static final String PREFIX = "spark.tributary.";

    /** One setting. Its parser returns null for a value that is out of range. */
    private static final class Setting<T> {
        final String key;
        final String standard;
        final String expected;
        final Function<String, T> parser;

        Setting(String name, String standard, String expected, Function<String, T> parser) {
            key = PREFIX + name;
            this.standard = standard;
            this.expected = expected;
            this.parser = parser;
        }

        T in(SparkConf conf) {
            return parse(conf.get(key, standard));
        }

        /** A session starts with the application's settings, and may change them. */
        T inSession(T otherwise) {
            SQLConf session = SQLConf.get();
            return session.contains(key) ? parse(session.getConfString(key)) : otherwise;
        }

        private T parse(String text) {
            T value;
            try {
                value = parser.apply(text.trim());
            } catch (NumberFormatException | ArithmeticException e) {
                value = null;
            }
            if (value == null) {
                throw new IllegalArgumentException(key + " is \"" + text + "\", but must be " + expected);
            }
            return value;
        }
    }

    private static final Setting<Boolean> ENABLED = new Setting<>("enabled", "true", "true or false",
            text -> text.matches("(?i)true|false") ? Boolean.valueOf(text) : null);
    private static final Setting<String> SWITCH = new Setting<>("switch", "", "host or host:port", text -> text);
    private static final Setting<String> TENANT = new Setting<>("tenant", "", "a tenant's name", text -> text);
    private static final Setting<String> KEY_FILE = new Setting<>("keyFile", "", "a path", text -> text);
    private static final Setting<Long> TIMEOUT = new Setting<>("timeout", "10s", "a time from 1s to 1h",
            text -> within(text.matches("\\d+") ? JavaUtils.timeStringAsMs(text + "s") : JavaUtils.timeStringAsMs(text),
                    1000L, 3_600_000L));
    private static final Setting<Double> MIN_SAVING = new Setting<>("minSaving", "0.3", "a number from 0 to 1",
            text -> within(Double.valueOf(text), 0.0, 1.0));
    private static final Setting<Integer> MAX_STREAMS = new Setting<>("maxStreams", "64", "a number from 1 to 10000",
            text -> within(Integer.valueOf(text), 1, 10_000));
    private static final Setting<Long> BUFFER = new Setting<>("buffer", "8m", "a size from 128k to 1g",
            text -> within(JavaUtils.byteStringAsBytes(text), 128L << 10, 1L << 30));
    private static final List<Setting<?>> ALL =
            Arrays.asList(ENABLED, SWITCH, TENANT, KEY_FILE, TIMEOUT, MIN_SAVING, MAX_STREAMS, BUFFER);

    /** With any of these, records must not cross the network in the clear. */
    private static final String[] ENCRYPTION = {"spark.io.encryption.enabled", "spark.network.crypto.enabled",
        "spark.authenticate.enableSaslEncryption", "spark.network.sasl.serverAlwaysEncrypt", "spark.ssl.rpc.enabled"};

    final ClientOptions client = new ClientOptions();
    final Duration timeout;
    final int maxStreams;
    final int bufferBytes;
    /** The setting of Spark's for which the switch must encrypt too, or null. */
    final String encryption;
    /** Why no shuffle of this application may use the switch, or null. */
    final String obstacle;

    private final boolean enabled;
    private final double minSaving;

    Settings(SparkConf conf) {
        for (Tuple2<String, String> given : conf.getAllWithPrefix(PREFIX)) {
            if (ALL.stream().noneMatch(setting -> setting.key.equals(PREFIX + given._1()))) {
                throw new IllegalArgumentException("there is no setting " + PREFIX + given._1() + ": choose from "
                        + String.join(", ", ALL.stream().map(setting -> setting.key).toArray(String[]::new)));
            }
        }
        enabled = ENABLED.in(conf);
        minSaving = MIN_SAVING.in(conf);
        timeout = Duration.ofMillis(TIMEOUT.in(conf));
        maxStreams = MAX_STREAMS.in(conf);
        bufferBytes = BUFFER.in(conf).intValue();
        client.switchAddress(orNull(SWITCH.in(conf))).tenant(orNull(TENANT.in(conf))).timeout(timeout);
        encryption = Arrays.stream(ENCRYPTION).filter(key -> conf.getBoolean(key, false)).findFirst().orElse(null);
        client.keyFile(orNull(KEY_FILE.in(conf))).requireEncryption(encryption != null);
        obstacle = obstacle(conf);
    }

    static boolean enabledInSession() {
        return ENABLED.inSession(true);
    }

    void requireEnabled() throws Unmergeable {
        if (obstacle != null || !ENABLED.inSession(enabled)) {
            throw new Unmergeable(obstacle != null ? obstacle : ENABLED.key + " is false");
        }
    }

    double minSaving() {
        return MIN_SAVING.inSession(minSaving);
    }

    private static String obstacle(SparkConf conf) {
        if (conf.getBoolean("spark.shuffle.push.enabled", false)) {
            return "spark.shuffle.push.enabled is set, so blocks do not stay with their executors";
        }
        if (!conf.get("spark.shuffle.manager", "").equals(TributaryShuffleManager.class.getName())) {
            return "spark.shuffle.manager is not " + TributaryShuffleManager.class.getName();
        }
        if (conf.get("spark.master", "").matches("local(\\[.*)?")) {
            return "in local mode no block crosses the network";
        }
        return null;
    }

    private static <T extends Comparable<T>> T within(T value, T least, T most) {
        return value.compareTo(least) >= 0 && value.compareTo(most) <= 0 ? value : null;
    }

    private static String orNull(String text) {
        return text.isEmpty() ? null : text;
    }
}
