package tributary.spark;

import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.BaseShuffleHandle;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import org.apache.spark.shuffle.sort.SortShuffleManager;
import org.apache.spark.sql.execution.UnsafeRowSerializer;
import org.apache.spark.util.TaskCompletionListener;

/**
 * For spark.shuffle.manager. Map tasks write Spark's ordinary files, and merging happens when a reducer reads,
 * so retries, speculation and recovery stay Spark's own. As a subclass it has whichever interfaces this version
 * of Spark demands of a manager.
 */
public final class TributaryShuffleManager extends SortShuffleManager {
    public TributaryShuffleManager(SparkConf conf) {
        super(conf);
    }

    @Override
    @SuppressWarnings("unchecked")
    public <K, V, C> ShuffleHandle registerShuffle(int shuffle, ShuffleDependency<K, V, C> dependency) {
        ShuffleHandle stock = super.registerShuffle(shuffle, dependency);
        Coordinator coordinator = Coordinator.current;
        if (coordinator == null) {
            Coordinator.LOG.warn("Shuffle {} takes Spark's own path: spark.plugins lacks {}", shuffle,
                    TributaryPlugin.class.getName());
            return stock;
        }
        try {
            coordinator.settings.requireEnabled();
            Format format = dependency.serializer() instanceof UnsafeRowSerializer
                    ? TributaryMerge.formatOf(dependency)
                    : PairFormat.of(dependency);
            coordinator.register(shuffle, format);
            Coordinator.LOG.info("Shuffle {} can be merged by the switch", shuffle);
            return new MergeHandle<>((BaseShuffleHandle<K, V, C>) stock, format, coordinator.context);
        } catch (Unmergeable e) {
            Coordinator.LOG.info("Shuffle {} takes Spark's own path: {}", shuffle, e.getMessage());
            return stock;
        }
    }

    @Override
    public <K, V> ShuffleWriter<K, V> getWriter(ShuffleHandle handle, long mapId, TaskContext task,
            ShuffleWriteMetricsReporter metrics) {
        Agent agent = Agent.current;
        if (handle instanceof MergeHandle && agent != null) {
            MergeHandle<?, ?, ?> merge = (MergeHandle<?, ?, ?>) handle;
            int partitions = merge.dependency().partitioner().numPartitions();
            agent.outputs.computeIfAbsent(handle.shuffleId(), id -> new MapOutputs(merge, shuffleBlockResolver()));
            task.addTaskCompletionListener((TaskCompletionListener) done -> {
                if (!done.isFailed()) {
                    agent.sample(handle.shuffleId(), mapId, done.partitionId(), partitions);
                }
            });
        }
        return super.getWriter(stock(handle), mapId, task, metrics);
    }

    @Override
    @SuppressWarnings("unchecked")
    public <K, C> ShuffleReader<K, C> getReader(ShuffleHandle handle, int startMap, int endMap, int startPartition,
            int endPartition, TaskContext task, ShuffleReadMetricsReporter metrics) {
        Agent agent = Agent.current;
        if (!(handle instanceof MergeHandle) || agent == null) {
            return super.getReader(stock(handle), startMap, endMap, startPartition, endPartition, task, metrics);
        }
        Blocks blocks = new Blocks(handle.shuffleId(), startMap, endMap, startPartition, endPartition);
        MergeHandle<Object, Object, Object> merge = (MergeHandle<Object, Object, Object>) handle;
        return (ShuffleReader<K, C>) new MergeReader(agent, merge, blocks, task, metrics);
    }

    @Override
    public boolean unregisterShuffle(int shuffle) {
        Coordinator coordinator = Coordinator.current;
        if (coordinator != null) {
            coordinator.unregister(shuffle);
        }
        Agent agent = Agent.current;
        if (agent != null) {
            agent.outputs.remove(shuffle);
        }
        return super.unregisterShuffle(shuffle);
    }

    private static ShuffleHandle stock(ShuffleHandle handle) {
        return handle instanceof MergeHandle ? ((MergeHandle<?, ?, ?>) handle).stock : handle;
    }
}
