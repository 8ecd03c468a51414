package tributary.spark;

import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.ColumnarRule;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.aggregate.BaseAggregateExec;
import org.apache.spark.sql.execution.aggregate.HashAggregateExec;
import org.apache.spark.sql.execution.aggregate.ObjectHashAggregateExec;
import org.apache.spark.sql.execution.aggregate.SortAggregateExec;
import org.apache.spark.sql.execution.exchange.ENSURE_REQUIREMENTS$;
import org.apache.spark.sql.execution.exchange.ShuffleExchangeExec;
import scala.Function1;
import scala.runtime.BoxedUnit;

/**
 * Marks each exchange that Spark has put between a partial aggregate and the aggregate that finishes it. The
 * plugin installs this. It is a columnar rule because only those run both with and without adaptive execution.
 *
 * <p>Merging such rows is what the partial aggregate would have done, had its input been in fewer partitions. So
 * it is right for every reader of the exchange, however that is reused, coalesced or split.
 */
public final class TributaryExtensions implements Function1<SparkSessionExtensions, BoxedUnit> {
    @Override
    public BoxedUnit apply(SparkSessionExtensions extensions) {
        extensions.injectColumnar(session -> new ColumnarRule() {
            @Override
            public Rule<SparkPlan> postColumnarTransitions() {
                return new MarkPartialAggregates();
            }
        });
        return BoxedUnit.UNIT;
    }

    private static final class MarkPartialAggregates extends Rule<SparkPlan> {
        @Override
        public SparkPlan apply(SparkPlan plan) {
            return mark(plan);
        }
    }

    private static SparkPlan mark(SparkPlan plan) {
        SparkPlan marked = plan.mapChildren(TributaryExtensions::mark);
        if (!(marked instanceof ShuffleExchangeExec)) {
            return marked;
        }
        ShuffleExchangeExec exchange = (ShuffleExchangeExec) marked;
        boolean mergeable = exchange.shuffleOrigin() == ENSURE_REQUIREMENTS$.MODULE$ && isPartial(exchange.child());
        // The setting is read last, so that a bad value does not fail the SET that corrects it.
        return mergeable && Settings.enabledInSession() ? marked.mapChildren(TributaryMerge::new) : marked;
    }

    /** Only an aggregate that finishes groups asks for its input to be distributed by them. */
    private static boolean isPartial(SparkPlan plan) {
        Class<?> kind = plan.getClass();
        return (kind == HashAggregateExec.class || kind == ObjectHashAggregateExec.class
                       || kind == SortAggregateExec.class)
                && ((BaseAggregateExec) plan).requiredChildDistributionExpressions().isEmpty();
    }
}
