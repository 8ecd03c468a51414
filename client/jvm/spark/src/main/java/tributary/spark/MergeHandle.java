package tributary.spark;

import java.util.EnumMap;
import org.apache.spark.SparkContext;
import org.apache.spark.shuffle.BaseShuffleHandle;
import org.apache.spark.util.LongAccumulator;

/** Marks a shuffle that the switch could merge, and travels to its tasks. */
final class MergeHandle<K, V, C> extends BaseShuffleHandle<K, V, C> {
    private static final long serialVersionUID = 1;

    /** Its class chooses among Spark's writers. */
    final BaseShuffleHandle<K, V, C> stock;
    final Format format;

    private final EnumMap<Counter, LongAccumulator> accumulators = new EnumMap<>(Counter.class);

    MergeHandle(BaseShuffleHandle<K, V, C> stock, Format format, SparkContext context) {
        super(stock.shuffleId(), stock.dependency());
        this.stock = stock;
        this.format = format;
        for (Counter counter : Counter.values()) {
            accumulators.put(counter, context.longAccumulator("tributary." + counter.metric));
        }
    }

    void count(Counter counter, long amount) {
        accumulators.get(counter).add(amount);
    }
}
