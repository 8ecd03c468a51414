package tributary.spark;

import java.util.Collections;
import java.util.Map;
import java.util.WeakHashMap;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.InputAdapter;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.WholeStageCodegenExec;
import org.apache.spark.sql.execution.aggregate.BaseAggregateExec;
import scala.reflect.ClassTag$;

/**
 * A plan node between a partial aggregate and its exchange. It passes rows on untouched, and notes their RDD, by
 * which the shuffle manager knows the shuffle. InputAdapter supplies the methods whose signatures differ between
 * Scala versions.
 */
public final class TributaryMerge extends InputAdapter {
    private static final long serialVersionUID = 1;

    /** A Format, or the reason why there is none. Neither may refer to the plan, which refers to the RDD. */
    private static final Map<RDD<?>, Object> FORMATS = Collections.synchronizedMap(new WeakHashMap<>());

    public TributaryMerge(SparkPlan child) {
        super(child);
    }

    static Format formatOf(ShuffleDependency<?, ?, ?> exchange) throws Unmergeable {
        Object format = FORMATS.get(exchange.rdd().firstParent(ClassTag$.MODULE$.Any()));
        if (format instanceof Format) {
            return (Format) format;
        }
        throw new Unmergeable(format == null ? "it does not follow a partial aggregate" : (String) format);
    }

    @Override
    public RDD<InternalRow> doExecute() {
        RDD<InternalRow> rows = child().execute();
        SparkPlan partial = child() instanceof WholeStageCodegenExec
                ? ((WholeStageCodegenExec) child()).child()
                : child();
        try {
            if (partial instanceof BaseAggregateExec) {
                FORMATS.put(rows, RowFormat.of((BaseAggregateExec) partial));
            }
        } catch (Unmergeable e) {
            FORMATS.put(rows, e.getMessage());
        }
        return rows;
    }

    @Override
    public boolean supportCodegen() {
        return false;
    }

    @Override
    public SparkPlan doCanonicalize() {
        return child().canonicalized();
    }

    @Override
    public InputAdapter withNewChildInternal(SparkPlan newChild) {
        return new TributaryMerge(newChild);
    }
}
