package tributary.spark;

import java.lang.invoke.SerializedLambda;
import java.lang.reflect.Method;
import java.util.function.Function;
import org.apache.spark.ShuffleDependency;
import scala.Product2;
import scala.Tuple2;
import scala.Tuple3;
import tributary.Field;

/** The pairs of an RDD that is reduced with an {@link Operator}. Only keys whose equality is known can merge. */
final class PairFormat implements Format {
    private static final long serialVersionUID = 1;

    /** The first byte of a key or of a tuple's element. */
    private enum Tag { NULL, STRING, LONG, INT, SHORT, BYTE, CHAR, BOOLEAN, PAIR, TRIPLE }

    private static final Tag[] TAGS = Tag.values();

    private final Operator<?> operator;

    private PairFormat(Operator<?> operator) {
        this.operator = operator;
    }

    static PairFormat of(ShuffleDependency<?, ?, ?> dependency) throws Unmergeable {
        if (dependency.aggregator().isEmpty() || !dependency.mapSideCombine()) {
            throw new Unmergeable("it does not combine values on the map side");
        }
        if (dependency.keyOrdering().isDefined()) {
            throw new Unmergeable("it sorts its keys");
        }
        Object function = unwrap(dependency.aggregator().get().mergeCombiners());
        if (!(function instanceof Operator)) {
            throw new Unmergeable("its function is not a " + Operator.class.getName());
        }
        return new PairFormat((Operator<?>) function);
    }

    /** Spark's Java API wraps the user's function in a lambda, whose serial form shows what it holds. */
    private static Object unwrap(Object function) {
        try {
            Method replace = function.getClass().getDeclaredMethod("writeReplace");
            if (!function.getClass().getName().startsWith("org.apache.spark.api.java.JavaPairRDD$")) {
                return function;
            }
            replace.setAccessible(true);
            SerializedLambda lambda = (SerializedLambda) replace.invoke(function);
            return lambda.getImplMethodName().contains("toScalaFunction2") ? lambda.getCapturedArg(0) : function;
        } catch (ReflectiveOperationException notALambda) {
            return function;
        }
    }

    @Override
    public Field[] fields() {
        return new Field[] {operator.field};
    }

    @Override
    public void encode(Object key, Object value, Entry entry) throws Unmergeable {
        if (!operator.takes(value)) {
            throw new Unmergeable("a value is null, or of another type than its operator's, " + operator);
        }
        put(key, entry);
        entry.values[0] = operator.toBits(value);
    }

    @Override
    public Function<Entry, Product2<Object, Object>> newDecoder() {
        return entry -> new Tuple2<>(get(entry), operator.fromBits(entry.values[0]));
    }

    private static void put(Object key, Entry entry) throws Unmergeable {
        if (key == null) {
            entry.putUnsigned(Tag.NULL.ordinal());
        } else if (key instanceof String) {
            // By UTF-16 units, since UTF-8 would make all lone surrogates equal.
            String text = (String) key;
            put(Tag.STRING, text.length(), entry);
            for (int i = 0; i < text.length(); i++) {
                entry.putUnsigned(text.charAt(i));
            }
        } else if (key instanceof Long) {
            put(Tag.LONG, (Long) key, entry);
        } else if (key instanceof Integer) {
            put(Tag.INT, (Integer) key, entry);
        } else if (key instanceof Short) {
            put(Tag.SHORT, (Short) key, entry);
        } else if (key instanceof Byte) {
            put(Tag.BYTE, (Byte) key, entry);
        } else if (key instanceof Character) {
            put(Tag.CHAR, (Character) key, entry);
        } else if (key instanceof Boolean) {
            put(Tag.BOOLEAN, (Boolean) key ? 1 : 0, entry);
        } else {
            putTuple(key, entry);
        }
    }

    private static void putTuple(Object key, Entry entry) throws Unmergeable {
        // Scala specialises tuples by subclasses in its own package. Any other subclass may redefine equality.
        boolean plain = key.getClass().getName().startsWith("scala.Tuple");
        if (!plain || !(key instanceof Tuple2 || key instanceof Tuple3)) {
            throw new Unmergeable("it has keys of " + key.getClass());
        }
        scala.Product tuple = (scala.Product) key;
        entry.putUnsigned((key instanceof Tuple2 ? Tag.PAIR : Tag.TRIPLE).ordinal());
        for (int i = 0; i < tuple.productArity(); i++) {
            put(tuple.productElement(i), entry);
        }
    }

    private static void put(Tag tag, long number, Entry entry) {
        entry.putUnsigned(tag.ordinal());
        entry.putSigned(number);
    }

    private static Object get(Entry entry) {
        switch (TAGS[(int) entry.getUnsigned()]) {
            case STRING: return getString(entry);
            case LONG: return entry.getSigned();
            case INT: return (int) entry.getSigned();
            case SHORT: return (short) entry.getSigned();
            case BYTE: return (byte) entry.getSigned();
            case CHAR: return (char) entry.getSigned();
            case BOOLEAN: return entry.getSigned() != 0;
            case PAIR: return new Tuple2<>(get(entry), get(entry));
            case TRIPLE: return new Tuple3<>(get(entry), get(entry), get(entry));
            default: return null;
        }
    }

    private static String getString(Entry entry) {
        char[] text = new char[(int) entry.getSigned()];
        for (int i = 0; i < text.length; i++) {
            text[i] = (char) entry.getUnsigned();
        }
        return new String(text);
    }
}
