package tributary;

import java.time.Duration;

/** A topic's messages, in the order that every subscriber sees. */
public final class Subscription extends Handle {
    /** A message, or if {@code missed} is not 0 a gap of that many stamps from {@code stamp} on. */
    public static final class Message {
        public final long stamp;
        public final long missed;
        /** The gap is from before the home last started, so some of its stamps were never used. */
        public final boolean restarted;
        public final byte[] data;

        Message(long stamp, long missed, boolean restarted, byte[] data) {
            this.stamp = stamp;
            this.missed = missed;
            this.restarted = restarted;
            this.data = data;
        }
    }

    Subscription(Space space, long pointer) {
        super("subscription", space, pointer);
    }

    public Message receive() throws TribException {
        return call(subscription -> Native.receive(subscription, Arguments.FOREVER));
    }

    /** After {@link TribException.Timeout} the subscription goes on where it was. */
    public Message receive(Duration timeout) throws TribException {
        return call(subscription -> Native.receive(subscription, Arguments.timeout(timeout)));
    }

    @Override
    void free(long subscription) throws TribException {
        Native.unsubscribe(subscription);
    }
}
