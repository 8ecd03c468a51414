package tributary.hadoop;

import java.io.IOException;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.mapred.ShuffleConsumerPlugin;
import org.apache.hadoop.mapred.TaskStatus;
import org.apache.hadoop.mapreduce.task.reduce.Shuffle;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The class for mapreduce.job.reduce.shuffle.consumer.plugin.class. A reducer sees no record until it has all
 * of them, so after any failure the stock shuffle can start from the beginning.
 */
public final class TributaryShuffle<K, V> implements ShuffleConsumerPlugin<K, V> {
    private static final Logger LOG = LoggerFactory.getLogger(TributaryShuffle.class);
    private static final long PROGRESS_SECONDS = 1;

    private Context<K, V> context;
    private Shuffle<K, V> stock;

    @Override
    public void init(Context<K, V> shuffleContext) {
        context = shuffleContext;
    }

    @Override
    public RawKeyValueIterator run() throws IOException, InterruptedException {
        try {
            return throughSwitch();
        } catch (IOException | RuntimeException | LinkageError e) {
            if (Thread.interrupted()) {
                throw new InterruptedException(Failures.describe(e));
            }
            LOG.warn("{} takes the stock shuffle: {}", context.getReduceId(), Failures.describe(e));
            LOG.debug("The cause", e);
        }
        context.getReporter().incrCounter(TributaryCounter.STOCK_REDUCERS, 1);
        context.getCopyPhase().set(0);
        stock = new Shuffle<>();
        stock.init(context);
        return stock.run();
    }

    /** Like the stock shuffle, it keeps the task from timing out. Each wait has a limit of its own. */
    private RawKeyValueIterator throughSwitch() throws IOException, InterruptedException {
        SwitchShuffle<K, V> shuffle = new SwitchShuffle<>(context);
        ScheduledExecutorService pulse = Executors.newSingleThreadScheduledExecutor();
        try {
            pulse.scheduleWithFixedDelay(context.getReporter()::progress, 0, PROGRESS_SECONDS, TimeUnit.SECONDS);
            RawKeyValueIterator input = shuffle.run();
            context.getCopyPhase().complete();
            context.getStatus().setPhase(TaskStatus.Phase.SORT);
            return input;
        } finally {
            pulse.shutdownNow();
        }
    }

    @Override
    public void close() {
        if (stock != null) {
            stock.close();
        }
    }
}
