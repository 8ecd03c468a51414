package tributary;

import java.time.Duration;

/**
 * A request for one key, to give to {@link Space#apply}: {@code Atomic.on("hits").fetch(Fetch.ADD, 1)}. It
 * reads, until one of the operators is chosen. An integer is a value that spells a number in decimal.
 */
public final class Atomic {
    /** The order is that of trib_atomic_op, from TRIB_FAA. */
    public enum Fetch { ADD, SUB, OR, AND, NAND, XOR }

    /** The order is that of trib_compare. */
    public enum Compare { EQ, GE, LE }

    /** What trib_atomic_result tells. */
    public static final class Result {
        /** The key existed before. */
        public final boolean found;
        /** It was written or deleted. */
        public final boolean applied;
        /** Of an integer operator: the value before. */
        public final long old;
        /** Of a read, or a compareAndSet that did not apply; else empty. */
        public final byte[] value;
        /** The time that this value has left, or zero if it is permanent. */
        public final Duration ttl;

        Result(boolean found, boolean applied, long old, byte[] value, long ttlMs) {
            this.found = found;
            this.applied = applied;
            this.old = old;
            this.value = value;
            ttl = Duration.ofMillis(ttlMs);
        }

        public String text() {
            return Arguments.text(value);
        }
    }

    /** The start of trib_atomic_op. */
    private enum Code { READ, WRITE, DELETE, CAS, CAADD, CASUB, FAA }

    final byte[] key;
    int op = Arguments.code(Code.READ);
    int compare = Arguments.code(Compare.EQ);
    byte[] value;
    byte[] expected;
    long operand;
    long bound;
    long ttlMs;

    private Atomic(byte[] key) {
        this.key = key;
    }

    public static Atomic on(String key) {
        return new Atomic(Arguments.utf8(key));
    }

    public static Atomic on(byte[] key) {
        return new Atomic(key.clone());
    }

    public Atomic read() {
        return as(Code.READ);
    }

    public Atomic write(byte[] newValue) {
        value = newValue.clone();
        return as(Code.WRITE);
    }

    public Atomic delete() {
        return as(Code.DELETE);
    }

    /** An {@code oldValue} of null means that the key must not exist. */
    public Atomic compareAndSet(byte[] oldValue, byte[] newValue) {
        expected = oldValue == null ? null : oldValue.clone();
        value = newValue.clone();
        return as(Code.CAS);
    }

    /** Takes a missing key as 0, and wraps. */
    public Atomic fetch(Fetch operator, long number) {
        op = Arguments.code(Code.FAA) + operator.ordinal();
        operand = number;
        return this;
    }

    /** Adds if the old value compares so with {@code limit}. */
    public Atomic addIf(long number, Compare comparison, long limit) {
        operand = number;
        compare = Arguments.code(comparison);
        bound = limit;
        return as(Code.CAADD);
    }

    public Atomic subtractIf(long number, Compare comparison, long limit) {
        return addIf(number, comparison, limit).as(Code.CASUB);
    }

    /** A change makes the key expire after this long. */
    public Atomic ttl(Duration time) {
        ttlMs = Arguments.millis(time);
        return this;
    }

    private Atomic as(Code code) {
        op = Arguments.code(code);
        return this;
    }
}
