package tributary.hadoop;

import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.conf.Configuration;
import tributary.ClientOptions;

/** The tributary.* properties. A job and a NodeManager each read their own configuration. */
final class Settings {
    final ClientOptions client;
    final int port;
    final Duration joinTimeout;
    final long memory;
    final int maxStreams;

    /** Throws IllegalArgumentException, which names the property. */
    Settings(Configuration conf) {
        client = new ClientOptions()
                .switchAddress(text(conf, "tributary.switch"))
                .tenant(text(conf, "tributary.tenant"))
                .keyFile(text(conf, "tributary.key.file"))
                .timeout(time(conf, "tributary.timeout", null));
        port = (int) number(conf, "tributary.shuffle.port", 13563, 65535);
        joinTimeout = time(conf, "tributary.join.timeout", Duration.ofSeconds(30));
        memory = number(conf, "tributary.memory.mb", 64, 1 << 20) << 20;
        maxStreams = (int) number(conf, "tributary.shuffle.max.streams", 64, 4096);
    }

    int joinTimeoutMs() {
        return (int) joinTimeout.toMillis();
    }

    private static String text(Configuration conf, String name) {
        String value = conf.getTrimmed(name, "");
        return value.isEmpty() ? null : value;
    }

    private static long number(Configuration conf, String name, long otherwise, long most) {
        String value = text(conf, name);
        if (value == null) {
            return otherwise;
        }
        long number = value.matches("[0-9]{1,18}") ? Long.parseLong(value) : 0;
        if (number < 1 || number > most) {
            throw wrong(name, value, "a whole number from 1 to " + most);
        }
        return number;
    }

    /** A bare number counts seconds, as in libtrib's own settings. */
    private static Duration time(Configuration conf, String name, Duration otherwise) {
        String value = text(conf, name);
        if (value == null) {
            return otherwise;
        }
        long ms;
        try {
            ms = conf.getTimeDuration(name, 0, TimeUnit.MILLISECONDS);
            ms = value.matches("[0-9]+") ? TimeUnit.SECONDS.toMillis(ms) : ms;
        } catch (NumberFormatException e) {
            ms = 0;
        }
        if (ms < 500 || ms > TimeUnit.DAYS.toMillis(1)) {
            throw wrong(name, value, "a time from 500ms to 1d, such as 10s");
        }
        return Duration.ofMillis(ms);
    }

    private static IllegalArgumentException wrong(String name, String value, String expected) {
        return new IllegalArgumentException(name + " is \"" + value + "\", but must be " + expected);
    }
}
