package tributary.spark;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Collections;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.apache.spark.Aggregator;
import org.apache.spark.InterruptibleIterator;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.util.TaskCompletionListener;
import scala.Option;
import scala.Product2;
import scala.collection.Iterator;
import tributary.Combine;
import tributary.RecordBatch;
import tributary.TribException;
import tributary.shuffle.MergeStream;

/**
 * One read by one attempt of a reducer. The task sees no record before the whole stream has arrived and its counts
 * have been checked, so after any failure the same blocks can still be fetched in Spark's own way.
 */
final class MergeReader implements ShuffleReader<Object, Object> {
    private final Agent agent;
    private final MergeHandle<Object, Object, Object> handle;
    private final Blocks blocks;
    private final TaskContext task;
    private final ShuffleReadMetricsReporter metrics;

    MergeReader(Agent agent, MergeHandle<Object, Object, Object> handle, Blocks blocks, TaskContext task,
            ShuffleReadMetricsReporter metrics) {
        this.agent = agent;
        this.handle = handle;
        this.blocks = blocks;
        this.task = task;
        this.metrics = metrics;
    }

    @Override
    public Iterator<Product2<Object, Object>> read() {
        task.killTaskIfInterrupted();
        Messages.Read request = blocks.request();
        request.executor = agent.executor();
        request.task = task.taskAttemptId();
        Messages.Grant grant = (Messages.Grant) agent.ask(request);
        if (grant == null) {
            handle.count(Counter.READS_DECLINED, 1);
        }
        Spool spool = grant == null ? null : tryStream(grant);
        task.killTaskIfInterrupted();
        if (spool == null) {
            return blocks.fetchExcept(Collections.emptySet(), handle.stock, task, metrics);
        }
        metrics.incRemoteBlocksFetched(blocks.countOf(grant.senders));
        Iterator<Product2<Object, Object>> rest = blocks.fetchExcept(grant.senders, handle.stock, task, metrics);
        return new InterruptibleIterator<>(task, combine(Scala.iterator(new Records(spool, rest))));
    }

    /** An RDD expects each key once. SQL's final aggregate does that itself. */
    @SuppressWarnings("unchecked")
    private Iterator<Product2<Object, Object>> combine(Iterator<Product2<Object, Object>> records) {
        Option<Aggregator<Object, Object, Object>> aggregator = handle.dependency().aggregator();
        if (aggregator.isEmpty()) {
            return records;
        }
        Iterator<?> combined = aggregator.get().combineCombinersByKey(new InterruptibleIterator<>(task, records), task);
        return (Iterator<Product2<Object, Object>>) combined;
    }

    /** The whole stream, or null. */
    private Spool tryStream(Messages.Grant grant) {
        Spool spool = new Spool(handle.format.fields().length, agent.settings.bufferBytes);
        task.addTaskCompletionListener((TaskCompletionListener) done -> spool.close());
        Messages.Outcome outcome = new Messages.Outcome();
        outcome.stream = grant.stream.name();
        outcome.shuffle = handle.shuffleId();
        outcome.round = grant.round;
        long start = System.nanoTime();
        try {
            Combine.Info info = receive(grant.stream, spool);
            task.taskMetrics().incDiskBytesSpilled(spool.rewind());
            metrics.incRemoteBytesRead(info.bytesReceived);
            metrics.incRecordsRead(info.recordsReceived);
            outcome.counts.put(Counter.READS_MERGED, 1L);
            outcome.counts.put(Counter.RECORDS_MERGED, info.recordsMerged);
            outcome.counts.put(Counter.RECORDS_RECEIVED, info.recordsReceived);
            outcome.counts.put(Counter.BYTES_RECEIVED, info.bytesReceived);
            return spool;
        } catch (IOException | IllegalArgumentException e) {
            spool.close();
            outcome.counts.put(Counter.READS_DISCARDED, 1L);
            outcome.failure = task.isInterrupted() ? null : String.valueOf(e.getMessage());
            outcome.timedOut = e instanceof TribException.Unreachable || e instanceof TribException.Incomplete
                    || e instanceof TribException.RankDied;
            Coordinator.LOG.info("Discarded {}: {}", outcome.stream, e.toString());
            return null;
        } finally {
            metrics.incFetchWaitTime(TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - start));
            outcome.counts.forEach(handle::count);
            agent.ask(outcome);
        }
    }

    private Combine.Info receive(MergeStream stream, Spool spool) throws IOException {
        try (Combine combine = stream.openReceiver(agent.link.client(), stream.options().partial(true))) {
            RecordBatch batch = combine.newBatch();
            while (combine.receive(batch)) {
                task.killTaskIfInterrupted();
                spool.add(batch);
            }
            return combine.info();
        }
    }

    /** The stream's records, and then those that Spark read. */
    private final class Records implements java.util.Iterator<Product2<Object, Object>> {
        private final Function<Entry, Product2<Object, Object>> decoder = handle.format.newDecoder();
        private final Entry entry = new Entry(handle.format.fields().length);
        private final Iterator<Product2<Object, Object>> rest;
        private Spool spool;

        Records(Spool spool, Iterator<Product2<Object, Object>> rest) {
            this.spool = spool;
            this.rest = rest;
        }

        @Override
        public boolean hasNext() {
            return hasSpooled() || rest.hasNext();
        }

        @Override
        public Product2<Object, Object> next() {
            if (!hasSpooled()) {
                return rest.next();
            }
            spool.next(entry);
            return decoder.apply(entry);
        }

        private boolean hasSpooled() {
            try {
                if (spool != null && !spool.hasNext()) {
                    spool.close();
                    spool = null;
                }
                return spool != null;
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }
}
