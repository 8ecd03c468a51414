package tributary;

import java.util.Arrays;

/** The shape of a combine. All ranks must agree on the fields and the number of receivers. */
public final class CombineOptions {
    int[] fields;
    /** The longs in a record, of which a program's field may take several. */
    int width;
    private boolean programs;
    int receivers;
    boolean partial;
    long memory;
    byte[] spillDirectory;

    /** With no fields, a combine finds the distinct keys. */
    public CombineOptions(Field... fields) {
        RecordBatch.checkFields(fields.length);
        this.fields = Arrays.stream(fields).mapToInt(Arguments::code).toArray();
        width = fields.length;
    }

    private CombineOptions(CombineOptions other) {
        fields = other.fields;
        width = other.width;
        programs = other.programs;
        receivers = other.receivers;
        partial = other.partial;
        memory = other.memory;
        spillDirectory = other.spillDirectory;
    }

    /** Appends a field. It takes the longs that hold the operator's input, and as many must hold its output. */
    public CombineOptions add(ProgramOp op) {
        int longs = (op.inputSize + Long.BYTES - 1) / Long.BYTES;
        Arguments.require(longs == (op.outputSize + Long.BYTES - 1) / Long.BYTES,
                "the inputs and outputs of " + op + " differ in size, so no RecordBatch holds both");
        RecordBatch.checkFields(width + longs);
        fields = Arrays.copyOf(fields, fields.length + 1);
        fields[fields.length - 1] = op.code;
        width += longs;
        programs = true;
        return this;
    }

    /** A copy that no other thread can change, since C trusts its width. */
    CombineOptions checked() {
        CombineOptions copy = new CombineOptions(this);
        Arguments.require(!copy.partial || !copy.programs, "a partial receiver cannot finish a program's operator");
        return copy;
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

    public CombineOptions spillDirectory(String value) {
        spillDirectory = Arguments.name(value);
        return this;
    }
}
