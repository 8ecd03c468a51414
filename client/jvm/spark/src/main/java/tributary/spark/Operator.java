package tributary.spark;

import org.apache.spark.api.java.function.Function2;
import tributary.Field;

/**
 * Functions for reduceByKey that the switch knows, for Scala and Java. Each computes what the plain function
 * would: integer sums wrap, and the minimum and maximum of doubles are those of {@link Math}.
 *
 * <p>T is left to the caller because no Java type is both Scala's Long and Java's. Values of another type than
 * the method's name says fail with a ClassCastException.
 */
public final class Operator<T> implements Function2<T, T, T>, scala.Function2<T, T, T> {
    private static final long serialVersionUID = 1;

    private final Class<? extends Number> type;
    final Field field;

    private Operator(Class<? extends Number> type, Field field) {
        this.type = type;
        this.field = field;
    }

    public static <T> Operator<T> intSum() {
        return new Operator<>(Integer.class, Field.SUM);
    }

    public static <T> Operator<T> intMin() {
        return new Operator<>(Integer.class, Field.MIN);
    }

    public static <T> Operator<T> intMax() {
        return new Operator<>(Integer.class, Field.MAX);
    }

    public static <T> Operator<T> longSum() {
        return new Operator<>(Long.class, Field.SUM);
    }

    public static <T> Operator<T> longMin() {
        return new Operator<>(Long.class, Field.MIN);
    }

    public static <T> Operator<T> longMax() {
        return new Operator<>(Long.class, Field.MAX);
    }

    public static <T> Operator<T> doubleSum() {
        return new Operator<>(Double.class, Field.SUM_F64);
    }

    public static <T> Operator<T> doubleMin() {
        return new Operator<>(Double.class, Field.MIN_F64);
    }

    public static <T> Operator<T> doubleMax() {
        return new Operator<>(Double.class, Field.MAX_F64);
    }

    @Override
    public T call(T a, T b) {
        return apply(a, b);
    }

    @Override
    @SuppressWarnings("unchecked")
    public T apply(T a, T b) {
        return (T) fromBits(merge(toBits(a), toBits(b)));
    }

    boolean takes(Object value) {
        return type.isInstance(value);
    }

    long toBits(Object value) {
        Number number = type.cast(value);
        return type == Double.class ? Double.doubleToRawLongBits(number.doubleValue()) : number.longValue();
    }

    Object fromBits(long bits) {
        if (type == Double.class) {
            return Double.longBitsToDouble(bits);
        }
        if (type == Integer.class) {
            return (int) bits;
        }
        return bits;
    }

    private long merge(long a, long b) {
        switch (field) {
            case SUM: return a + b;
            case MIN: return Math.min(a, b);
            case MAX: return Math.max(a, b);
            default: return Double.doubleToRawLongBits(merge(Double.longBitsToDouble(a), Double.longBitsToDouble(b)));
        }
    }

    private double merge(double a, double b) {
        switch (field) {
            case SUM_F64: return a + b;
            case MIN_F64: return Math.min(a, b);
            default: return Math.max(a, b);
        }
    }

    @Override
    public String toString() {
        return field + " of " + type.getSimpleName();
    }
}
