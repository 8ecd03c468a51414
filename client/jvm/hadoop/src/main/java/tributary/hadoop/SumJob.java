package tributary.hadoop;

import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.serializer.SerializationFactory;
import org.apache.hadoop.io.serializer.WritableSerialization;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.mapreduce.MRJobConfig;

/** Decides whether adding up the values of equal keys is just what a job's combiner would do. */
final class SumJob {
    private static final List<String> KNOWN_SUMS = Arrays.asList(
            "org.apache.hadoop.mapreduce.lib.reduce.IntSumReducer",
            "org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer",
            "org.apache.hadoop.mapred.lib.LongSumReducer",
            "org.apache.hadoop.examples.WordCount$IntSumReducer");
    private static final String MORE_SUMS = "tributary.sum.combiners";
    private static final String OLD_COMBINER = "mapred.combiner.class";
    private static final String STOCK_COLLECTOR = "org.apache.hadoop.mapred.MapTask$MapOutputBuffer";

    /** Of a value as Writable writes it. */
    final int valueBytes;
    /** The class that compresses map output, or "". */
    final String codec;

    /** Throws an IOException that says why not. */
    SumJob(JobConf job, CompressionCodec mapOutputCodec) throws IOException {
        // Tasks too prefer the old API's combiner.
        String combiner = job.getTrimmed(OLD_COMBINER, job.getTrimmed(MRJobConfig.COMBINE_CLASS_ATTR));
        require(combiner != null, "the job has no combiner");
        require(KNOWN_SUMS.contains(combiner) || job.getTrimmedStringCollection(MORE_SUMS).contains(combiner),
                "the combiner " + combiner + " is not a known sum reducer; if it is one, name it in " + MORE_SUMS);
        valueBytes = valueBytes(job);

        for (String comparator : Arrays.asList(MRJobConfig.KEY_COMPARATOR, MRJobConfig.GROUP_COMPARATOR_CLASS,
                MRJobConfig.COMBINER_GROUP_COMPARATOR_CLASS)) {
            require(job.get(comparator) == null, comparator + " is set, and the switch compares keys by bytes");
        }
        for (String secrecy : Arrays.asList(MRConfig.SHUFFLE_SSL_ENABLED_KEY,
                MRJobConfig.MR_ENCRYPTED_INTERMEDIATE_DATA)) {
            require(!job.getBoolean(secrecy, false), secrecy + " is on, and the switch would see the records");
        }
        String collector = job.getTrimmed(MRJobConfig.MAP_OUTPUT_COLLECTOR_CLASS_ATTR, STOCK_COLLECTOR);
        require(collector.equals(STOCK_COLLECTOR), "the map output is written by " + collector);
        require(job.getNumMapTasks() > 1, "with fewer than two maps there is nothing to merge");

        codec = mapOutputCodec == null ? "" : mapOutputCodec.getClass().getName();
        MapOutputs.checkCodec(codec);
    }

    private static int valueBytes(JobConf job) throws IOException {
        Class<?> values = job.getMapOutputValueClass();
        require(values == IntWritable.class || values == LongWritable.class,
                "the map's values are " + values.getName() + ", not IntWritable or LongWritable");
        Object serialization = new SerializationFactory(job).getSerialization(values);
        require(serialization != null && serialization.getClass() == WritableSerialization.class,
                "io.serializations writes the values in a way of its own");
        return values == IntWritable.class ? Integer.BYTES : Long.BYTES;
    }

    private static void require(boolean condition, String otherwise) throws IOException {
        if (!condition) {
            throw new IOException(otherwise);
        }
    }
}
