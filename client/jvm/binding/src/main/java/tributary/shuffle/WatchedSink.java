package tributary.shuffle;

import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import tributary.Combine;
import tributary.RecordBatch;
import tributary.TribException;

/**
 * Batches a source's records for rank 0, and aborts the combine if the source stalls. libtrib keeps a rank alive
 * whatever its program does, so a sender that hangs on its disk would otherwise hold the reducer for ever.
 */
final class WatchedSink implements MergeStream.Sink, AutoCloseable {
    /** For each timeout. Counting looks rather than time keeps a pause of the whole JVM from counting. */
    private static final int LOOKS = 4;
    private static final ScheduledThreadPoolExecutor TIMER = newTimer();

    private final Combine combine;
    private final Duration timeout;
    private final RecordBatch batch;
    private final AtomicLong steps = new AtomicLong();
    private final Future<?> watch;

    /** A wait for the receiver is not the source's fault. */
    private volatile boolean sending;
    private volatile boolean stalled;
    private long stepsSeen;
    private int idleLooks;

    WatchedSink(Combine combine, Duration timeout) {
        this.combine = combine;
        this.timeout = timeout;
        batch = combine.newBatch();
        long intervalMs = timeout.toMillis() / LOOKS + 1;
        watch = TIMER.scheduleWithFixedDelay(this::look, intervalMs, intervalMs, TimeUnit.MILLISECONDS);
    }

    /** Its thread ends when idle, so that it does not pin a class loader. */
    private static ScheduledThreadPoolExecutor newTimer() {
        ScheduledThreadPoolExecutor timer = new ScheduledThreadPoolExecutor(1, work -> {
            Thread thread = new Thread(work, "tributary-watch");
            thread.setDaemon(true);
            return thread;
        });
        timer.setRemoveOnCancelPolicy(true);
        timer.setKeepAliveTime(1, TimeUnit.MINUTES);
        timer.allowCoreThreadTimeOut(true);
        return timer;
    }

    @Override
    public void add(byte[] key, int offset, int length, long[] values) throws IOException {
        batch.add(key, offset, length, values);
        steps.lazySet(steps.get() + 1);
        if (batch.isFull()) {
            flush();
        }
    }

    void flush() throws IOException {
        if (stalled) {
            throw new IOException("reading the map output gave no record for " + timeout.toMillis() + " ms");
        }
        sending = true;
        try {
            combine.send(batch, 0);
        } finally {
            sending = false;
        }
    }

    @Override
    public void close() {
        watch.cancel(false);
    }

    private void look() {
        long now = steps.get();
        idleLooks = sending || now != stepsSeen ? 0 : idleLooks + 1;
        stepsSeen = now;
        if (idleLooks == LOOKS) {
            stalled = true;
            try {
                combine.abort();
            } catch (TribException e) {
                // It has been closed, which ends the stream as well.
            }
        }
    }
}
