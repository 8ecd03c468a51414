package tributary;

/** The shape of a combine. All ranks must agree on the fields and the number of receivers. */
public final class CombineOptions {
    final Field[] fields;
    int receivers;
    boolean partial;
    long memory;
    String spillFolder;

    /** With no fields, a combine finds the distinct keys. */
    public CombineOptions(Field... fields) {
        this.fields = fields.clone();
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
        spillFolder = value;
        return this;
    }
}
