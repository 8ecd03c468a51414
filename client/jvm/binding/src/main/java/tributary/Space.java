package tributary;

import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;

/**
 * Sequences, topics, locks, keys and programs. A request takes effect exactly once, and after any exception but
 * {@link TribException.UnknownOutcome} it has had no effect. Numbers, stamps and tokens are unsigned.
 */
public final class Space extends Handle {
    /** What trib_space_info tells. */
    public static final class Info {
        public final String homeName;
        public final boolean durable;
        /** It is volatile, and held keys before the home last started. */
        public final boolean emptied;
        /** Differs after every start of the home. */
        public final long generation;
        public final Duration lease;

        Info(byte[] home, boolean durable, boolean emptied, long generation, long leaseMs) {
            this.homeName = Arguments.text(home);
            this.durable = durable;
            this.emptied = emptied;
            this.generation = generation;
            lease = Duration.ofMillis(leaseMs);
        }
    }

    /** What trib_call_result tells. */
    public static final class CallResult {
        public final boolean yes;
        /** The program had state for the key before. */
        public final boolean found;
        public final byte[] reply;

        CallResult(boolean yes, boolean found, byte[] reply) {
            this.yes = yes;
            this.found = found;
            this.reply = reply;
        }

        public String text() {
            return Arguments.text(reply);
        }
    }

    Space(Client client, long pointer) {
        super("space", client, pointer);
    }

    public Info info() throws TribException {
        return peek(Native::spaceInfo);
    }

    /** Lets this handle use a volatile space again, after a restart has emptied it. */
    public void acceptLoss() throws TribException {
        run(Native::acceptLoss);
    }

    public long next(String sequence) throws TribException {
        return next(sequence, 1);
    }

    /** Takes {@code count} numbers, and returns the first. */
    public long next(String sequence, long count) throws TribException {
        return call(space -> Native.next(space, Arguments.requiredName(sequence), count));
    }

    /** Makes every later number greater than {@code used}. Returns the number that the next will follow. */
    public long advance(String sequence, long used) throws TribException {
        return call(space -> Native.advance(space, Arguments.requiredName(sequence), used));
    }

    /** Returns the message's stamp. */
    public long publish(String topic, byte[] message) throws TribException {
        Objects.requireNonNull(message, "the message");
        return call(space -> Native.publish(space, Arguments.requiredName(topic), message));
    }

    /** Delivers from the stamp {@code from} on, or with 0 whatever is published after this returns. */
    public Subscription subscribe(String topic, long from) throws TribException {
        return open(space -> new Subscription(this, Native.subscribe(space, Arguments.requiredName(topic), from)));
    }

    /** Waits for as long as it takes. */
    public Lock lock(String name, Lock.Mode mode) throws TribException {
        return lock(name, mode, Arguments.FOREVER);
    }

    /** Throws {@link TribException.Timeout} if it is not granted in time. Duration.ZERO asks once. */
    public Lock lock(String name, Lock.Mode mode, Duration timeout) throws TribException {
        return lock(name, mode, Arguments.timeout(timeout));
    }

    private Lock lock(String name, Lock.Mode mode, int timeoutMs) throws TribException {
        return open(space -> new Lock(this,
                Native.lockAcquire(space, Arguments.requiredName(name), Arguments.code(mode), timeoutMs)));
    }

    /** A missing key or a comparison that fails is no exception; see the result. */
    public Atomic.Result apply(Atomic request) throws TribException {
        Objects.requireNonNull(request, "the request");
        return call(space -> Native.atomic(space, request));
    }

    /** The keys that start with {@code prefix}, sorted by their bytes. It is not a snapshot. */
    public List<byte[]> list(byte[] prefix) throws TribException {
        Objects.requireNonNull(prefix, "the prefix");
        byte[][] keys = call(space -> Native.list(space, prefix));
        return Arrays.asList(keys);
    }

    /** Runs a program's request handler once, on this space's home. The answer "no" is no exception. */
    public CallResult call(String program, byte[] key, byte[] request) throws TribException {
        Objects.requireNonNull(key, "the key");
        Objects.requireNonNull(request, "the request");
        return call(space -> Native.call(space, Arguments.requiredName(program), key, request));
    }

    public CallResult call(String program, String key, String request) throws TribException {
        return call(program, Arguments.utf8(key), Arguments.utf8(request));
    }

    @Override
    void free(long space) throws TribException {
        Native.spaceClose(space);
    }
}
