package tributary.spark;

import com.clearspring.analytics.stream.cardinality.CardinalityMergeException;
import com.clearspring.analytics.stream.cardinality.HyperLogLog;
import java.io.IOException;
import java.util.BitSet;
import java.util.HashSet;
import java.util.Locale;
import java.util.Set;
import tributary.Field;

/** What the driver knows about one shuffle that the switch could merge. */
final class ShuffleState {
    /** 4,096 registers: the count of distinct keys is good to about 2%. */
    private static final int SKETCH_BITS = 12;
    /** Fewer records say too little about the partitions that were not sampled. */
    private static final int SAMPLE_MIN = 100;
    private static final int REASONS_MAX = 16;

    /** Only an executor that ran one of the map tasks knows how to read their blocks. */
    final Set<String> writers = new HashSet<>();
    final Field[] fields;
    String unfit;

    private final double minSaving;
    private final Set<String> logged = new HashSet<>();
    private final BitSet sampledMaps = new BitSet();
    private final HyperLogLog keys = newSketch();
    private long records;
    private double saving = Double.NaN;

    ShuffleState(Field[] fields, double minSaving) {
        this.fields = fields;
        this.minSaving = minSaving;
    }

    static HyperLogLog newSketch() {
        return new HyperLogLog(SKETCH_BITS);
    }

    void add(Messages.Sample sample) throws IOException, CardinalityMergeException {
        writers.add(sample.executor);
        if (!sampledMaps.get(sample.mapIndex)) {
            sampledMaps.set(sample.mapIndex);
            keys.addAll(HyperLogLog.Builder.build(sample.distinctKeys));
            records += sample.records;
            saving = Double.NaN;
        }
    }

    void requireWorthwhile() throws Unmergeable {
        if (unfit != null) {
            throw new Unmergeable(unfit);
        }
        if (Double.isNaN(saving)) {
            saving = records < SAMPLE_MIN ? 1 : Math.max(0, 1 - (double) keys.cardinality() / records);
        }
        if (saving < minSaving) {
            throw new Unmergeable(String.format(Locale.ROOT,
                    "keys seldom repeat: merging would save about %.2f of its records, and "
                            + "spark.tributary.minSaving is %s", saving, minSaving));
        }
    }

    /** Thousands of reducers may have the same thing to say. */
    boolean isNews(String message) {
        return logged.size() < REASONS_MAX && logged.add(message);
    }
}
