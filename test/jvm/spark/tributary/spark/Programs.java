package tributary.spark;

import static org.apache.spark.sql.functions.avg;
import static org.apache.spark.sql.functions.col;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.Function;
import org.apache.spark.api.java.function.Function2;
import org.apache.spark.metrics.source.Source;
import org.apache.spark.rdd.PairRDDFunctions;
import org.apache.spark.sql.SparkSession;
import scala.Tuple2;
import scala.Tuple3;
import scala.collection.Seq;

/** What a user would write in Java. test_spark.py calls these in the driver's JVM. */
public final class Programs {
    private static final List<Object> KEYS = Arrays.asList(null, "", "a", "\u00e9\u4e16\ud83d\ude00", "\ud800",
            "\ud801", 0, 1L, (short) 2, (byte) 3, '\4', false, true, -1, Long.MIN_VALUE, Long.MAX_VALUE,
            new Tuple2<>("a", 1), new Tuple2<>("a", null), new Tuple3<>(1L, new Tuple2<>('x', true), "b"));
    private static final double[] DOUBLES = {1.5, -2.25, 0.0, -0.0, Double.NaN, Double.POSITIVE_INFINITY};

    /** Two of these are never equal, although their serial forms are. */
    private static final class Token implements Serializable {
        private static final long serialVersionUID = 1;

        @Override
        public boolean equals(Object other) {
            return this == other;
        }

        @Override
        public int hashCode() {
            return 0;
        }
    }

    private Programs() {}

    /** Runs reduceByKey, and compares it with a plain loop over the same pairs. */
    public static void reduce(JavaSparkContext spark, String name) throws Exception {
        Function<Integer, Integer> ints = i -> i * 0x61c88647; // the sums wrap
        Function<Integer, Long> longs = i -> i * 0x61c8864680b583ebL;
        Function<Integer, Double> doubles = i -> DOUBLES[i % (i % KEYS.size() % DOUBLES.length + 1)];
        switch (name) {
            case "intSum": reduce(spark, ints, Operator.intSum(), Integer::sum); break;
            case "intMin": reduce(spark, ints, Operator.intMin(), Math::min); break;
            case "intMax": reduce(spark, ints, Operator.intMax(), Math::max); break;
            case "longSum": reduce(spark, longs, Operator.longSum(), Long::sum); break;
            case "longMin": reduce(spark, longs, Operator.longMin(), Math::min); break;
            case "longMax": reduce(spark, longs, Operator.longMax(), Math::max); break;
            case "doubleSum": reduce(spark, doubles, Operator.doubleSum(), Double::sum); break;
            case "doubleMin": reduce(spark, doubles, Operator.doubleMin(), Math::min); break;
            case "doubleMax": reduce(spark, doubles, Operator.doubleMax(), Math::max); break;
            case "lambda": reduce(spark, longs, Long::sum, Long::sum); break;
            default: throw new IllegalArgumentException(name);
        }
    }

    private static <T> void reduce(JavaSparkContext spark, Function<Integer, T> value, Function2<T, T, T> operator,
            Function2<T, T, T> plain) throws Exception {
        List<Tuple2<Object, T>> pairs = new ArrayList<>();
        Map<Object, T> expected = new HashMap<>();
        for (int i = 0; i < 600; i++) {
            Object key = KEYS.get(i % KEYS.size());
            pairs.add(new Tuple2<>(key, value.call(i)));
            expected.put(key, expected.containsKey(key) ? plain.call(expected.get(key), value.call(i)) : value.call(i));
        }
        Map<Object, T> found = new HashMap<>();
        List<Tuple2<Object, T>> reduced = spark.parallelizePairs(pairs, 6).reduceByKey(operator, 2).collect();
        reduced.forEach(pair -> found.put(pair._1(), pair._2()));
        if (reduced.size() != expected.size() || !found.equals(expected)) {
            throw new AssertionError("expected " + expected + ", found " + reduced);
        }
    }

    /** Through the Scala API, which hands the operator on as it is. */
    public static String countParities(JavaSparkContext spark) {
        List<Integer> numbers = IntStream.range(0, 60).boxed().collect(Collectors.toList());
        JavaPairRDD<Integer, Long> pairs = spark.parallelize(numbers, 6).mapToPair(i -> new Tuple2<>(i % 2, 1L));
        return new PairRDDFunctions<>(pairs.rdd(), pairs.kClassTag(), pairs.vClassTag(), null)
                .reduceByKey(Operator.<Long>longSum(), 2).toJavaRDD().collect().toString();
    }

    public static long countTokens(JavaSparkContext spark, int count) {
        List<Integer> numbers = IntStream.range(0, count).boxed().collect(Collectors.toList());
        return spark.parallelize(numbers, 6).mapToPair(i -> new Tuple2<>(new Token(), 1L))
                .reduceByKey(Operator.longSum(), 1).count();
    }

    public static String averages(SparkSession spark) {
        return spark.range(0, 600, 1, 6).groupBy(col("id").mod(3)).agg(avg("id")).collectAsList().stream()
                .map(Object::toString).sorted().collect(Collectors.joining());
    }

    /** A counter as Spark's metrics system has it. */
    public static long metric(String name) throws ReflectiveOperationException {
        Object system = SparkEnv.get().metricsSystem();
        Seq<?> sources = (Seq<?>) system.getClass().getMethod("getSourcesByName", String.class)
                .invoke(system, "plugin.tributary.spark.TributaryPlugin");
        return ((Source) sources.iterator().next()).metricRegistry().getCounters().get(name).getCount();
    }

    /** What an application with one more setting is told at its start: an obstacle, a demand, an error or "". */
    public static String verdict(SparkConf conf, String key, String value) {
        try {
            Settings settings = new Settings(conf.clone().set(key, value));
            if (settings.encryption != null) {
                return "encrypt for " + settings.encryption;
            }
            return settings.obstacle == null ? "" : settings.obstacle;
        } catch (IllegalArgumentException e) {
            return "error: " + e.getMessage();
        }
    }
}
