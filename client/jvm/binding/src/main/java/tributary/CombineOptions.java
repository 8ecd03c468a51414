package tributary;

import java.util.Arrays;

/** The shape of a combine. All ranks must agree on the fields and the number of receivers. */
public final class CombineOptions {
    final int[] fields;
    int receivers;
    boolean partial;
    long memory;
    byte[] spillFolder;

    /** With no fields, a combine finds the distinct keys. */
    public CombineOptions(Field... fields) {
        RecordBatch.checkFields(fields.length);
        this.fields = Arrays.stream(fields).mapToInt(Arguments::code).toArray();
    }

    /** The first {@code value} ranks receive. By default all do. */
    public CombineOptions receivers(int value) {
        receivers = value;
        return this;
    }

    /**
     * Gives this receiver the records as they arrive, so a key may come more than once. It must keep
     * receiving while it sends.
     */
    public CombineOptions partial(boolean value) {
        partial = value;
        return this;
    }

    /** The bytes, outside the Java heap, that a receiver merges in before it spills to files. */
    public CombineOptions memory(long value) {
        Arguments.require(value >= 0, "memory must not be negative");
        memory = value;
        return this;
    }

    public CombineOptions spillFolder(String value) {
        spillFolder = Arguments.name(value);
        return this;
    }
}
