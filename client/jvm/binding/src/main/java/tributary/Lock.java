package tributary;

import java.time.Duration;

/**
 * A granted lock, whose lease the library renews. It is not re-entrant and belongs to no thread. Closing
 * releases it, and throws {@link TribException.Lost} if it was lost before.
 */
public final class Lock extends Handle {
    /** The order is that of trib_lock_mode. */
    public enum Mode { EXCLUSIVE, SHARED }

    private final long token;

    Lock(Space space, long pointer) {
        super("lock", space, pointer);
        token = Native.lockToken(pointer);
    }

    /** The fencing token: greater than that of every earlier grant of this name. */
    public long token() {
        return token;
    }

    /** For how long the lock is safe even if nothing more is heard, or else {@link TribException.Lost}. */
    public Duration check() throws TribException {
        return Duration.ofMillis(peek(Native::lockCheck));
    }

    /** True as soon as the lock is lost, false if it is still held after the time. One thread at a time. */
    public boolean awaitLoss(Duration timeout) throws TribException {
        return call(lock -> {
            boolean lost = Native.lockWatch(lock, Arguments.timeout(timeout));
            if (!lost && shouldStop()) {
                throw new TribException.Cancelled("the wait for the lock's loss was cancelled");
            }
            return lost;
        });
    }

    @Override
    void free(long lock) throws TribException {
        Native.lockRelease(lock);
    }
}
