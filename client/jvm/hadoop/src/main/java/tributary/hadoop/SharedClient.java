package tributary.hadoop;

import java.io.IOException;
import java.time.Duration;
import tributary.Client;
import tributary.ClientOptions;
import tributary.TribException;

/** One connection for all streams of a NodeManager. It is made on first use, and an absent switch is remembered. */
final class SharedClient implements AutoCloseable {
    private final ClientOptions options;
    private final Duration retryAfter;

    private Client client;
    private Exception failure;
    private long failedAt;
    private boolean closed;

    /** @param retryAfter for how long a failure to connect is repeated without asking the switch */
    SharedClient(ClientOptions options, Duration retryAfter) {
        this.options = options;
        this.retryAfter = retryAfter;
    }

    /** Callers must not close the client. */
    synchronized Client get() throws IOException {
        if (closed) {
            throw new IOException("the connection to the switch is closed");
        }
        if (client == null && (failure == null || since(failedAt).compareTo(retryAfter) >= 0)) {
            try {
                client = Client.connect(options);
            } catch (TribException | IllegalArgumentException e) {
                failure = e;
                failedAt = System.nanoTime();
            }
        }
        if (client == null) {
            throw new IOException(failure.getMessage(), failure);
        }
        return client;
    }

    private static Duration since(long nanoTime) {
        return Duration.ofNanos(System.nanoTime() - nanoTime);
    }

    /** Ends the streams that still run. */
    @Override
    public synchronized void close() {
        closed = true;
        try {
            if (client != null) {
                client.close();
            }
        } catch (TribException e) {
            // Each stream reports its own failure.
        }
    }
}
