package org.apache.spark.sql.execution;

import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import scala.collection.IndexedSeq;
import scala.collection.Seq;

/**
 * A declaration of Spark's class for the compiler alone; it is left out of the jar. The JVM lets TributaryMerge
 * extend the real class, but javac rejects the raw signature that Scala gave its withNewChildrenInternal().
 */
@SuppressWarnings("serial")
public class InputAdapter extends SparkPlan {
    public InputAdapter(SparkPlan child) {}

    public native SparkPlan child();

    public native boolean supportCodegen();

    public native InputAdapter withNewChildInternal(SparkPlan child);

    @Override public native RDD<InternalRow> doExecute();

    @Override public native Seq<Attribute> output();

    @Override public native Seq<SparkPlan> children();

    @Override public native SparkPlan withNewChildrenInternal(IndexedSeq<SparkPlan> children);

    @Override public native int productArity();

    @Override public native Object productElement(int index);

    @Override public native boolean canEqual(Object other);
}
