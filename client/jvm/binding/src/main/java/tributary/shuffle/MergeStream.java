package tributary.shuffle;

import java.io.IOException;
import java.io.Serializable;
import java.time.Duration;
import java.util.UUID;
import tributary.Client;
import tributary.Combine;
import tributary.CombineOptions;
import tributary.Field;
import tributary.GroupOptions;

/**
 * A merge at read time: one attempt of a reducer receives, and the processes that hold map output send. The
 * reducer makes this description and passes it to the senders. Nothing that it receives counts until
 * {@link Combine#receive} has returned false, so after any failure it can start over by the stock shuffle.
 */
public final class MergeStream implements Serializable {
    private static final long serialVersionUID = 1;

    /** Where a sender puts its records. */
    public interface Sink {
        void add(byte[] key, int offset, int length, long[] values) throws IOException;
    }

    /** A sender's records. */
    public interface Source {
        void writeTo(Sink sink) throws IOException;
    }

    private final String name;
    private final int senders;
    private final Duration timeout;
    private final Field[] fields;

    /** @param timeout for the ranks to join, and then for each record of a source */
    public MergeStream(String name, int senders, Duration timeout, Field... fields) {
        this.name = name;
        this.senders = senders;
        this.timeout = timeout;
        this.fields = fields.clone();
    }

    /** A name that no other attempt has. The label is for people who read `tribctl group show`. */
    public static String newName(String label) {
        return label + "-" + UUID.randomUUID();
    }

    public String name() {
        return name;
    }

    public int senders() {
        return senders;
    }

    /** To adjust and give to {@link #openReceiver}. */
    public CombineOptions options() {
        return new CombineOptions(fields).receivers(1);
    }

    /** Returns when all senders have joined, ready for {@link Combine#receive}. */
    public Combine openReceiver(Client client, CombineOptions options) throws IOException {
        Combine combine = client.openCombine(group(0), options);
        try {
            combine.finish();
            return combine;
        } catch (IOException e) {
            try (Combine failed = combine) {
                failed.abort();
            } catch (IOException later) {
                e.addSuppressed(later);
            }
            throw e;
        }
    }

    /**
     * Does the whole of a sender's part; senders count from 0. If the source throws, or gives no record for
     * the timeout, the stream fails for everyone.
     */
    public Combine.Info send(Client client, int sender, Source source) throws IOException {
        try (Combine combine = client.openCombine(group(sender + 1), options())) {
            try (WatchedSink sink = new WatchedSink(combine, timeout)) {
                source.writeTo(sink);
                sink.flush();
            }
            combine.finish();
            return combine.info();
        }
    }

    private GroupOptions group(int rank) {
        return new GroupOptions().job("").name(name).rank(rank).size(senders + 1).joinTimeout(timeout);
    }
}
