package tributary;

import java.util.Arrays;

/** Records on their way to or from a {@link Combine}, so that one native call moves many. Not thread-safe. */
public final class RecordBatch {
    /** TRIB_COMBINE_KEY_MAX. */
    public static final int KEY_MAX = 65535;
    /** TRIB_COMBINE_FIELDS_MAX. */
    public static final int FIELDS_MAX = 32;

    private static final int CAPACITY = 1024;
    private static final int KEY_BYTES = 64 * 1024;

    final int fields;
    /** Key i lies from offsets[i] to offsets[i + 1]. */
    final int[] offsets = new int[CAPACITY + 1];
    final long[] values;
    byte[] keys = new byte[4096];
    int size;

    public RecordBatch(int fields) {
        checkFields(fields);
        this.fields = fields;
        values = new long[CAPACITY * fields];
    }

    static void checkFields(int fields) {
        Arguments.require(fields >= 0 && fields <= FIELDS_MAX, "a record has 0 to " + FIELDS_MAX + " fields");
    }

    /** Copies a record in, unless {@link #isFull}. Give a double as Double.doubleToRawLongBits(). */
    public void add(byte[] key, int offset, int length, long... fieldValues) {
        Arguments.require(length <= KEY_MAX, "a key has at most " + KEY_MAX + " bytes");
        if (fieldValues.length != fields) {
            throw new IllegalArgumentException(fieldValues.length + " values for " + fields + " fields");
        }
        if (isFull()) {
            throw new IllegalStateException("the batch is full: send it first");
        }
        int start = offsets[size];
        if (start + length > keys.length) {
            keys = Arrays.copyOf(keys, Math.max(start + length, 2 * keys.length));
        }
        System.arraycopy(key, offset, keys, start, length);
        System.arraycopy(fieldValues, 0, values, size * fields, fields);
        offsets[++size] = start + length;
    }

    public void add(String key, long... fieldValues) {
        byte[] bytes = Arguments.utf8(key);
        add(bytes, 0, bytes.length, fieldValues);
    }

    public boolean isFull() {
        return size == CAPACITY || offsets[size] >= KEY_BYTES;
    }

    public int size() {
        return size;
    }

    public void clear() {
        size = 0;
    }

    /** The array that holds all keys, to read them without a copy. Valid until the batch next changes. */
    public byte[] keyArray() {
        return keys;
    }

    public int keyOffset(int record) {
        return offsets[checked(record, size)];
    }

    public int keyLength(int record) {
        return offsets[checked(record, size) + 1] - offsets[record];
    }

    public byte[] key(int record) {
        return Arrays.copyOfRange(keys, keyOffset(record), offsets[record + 1]);
    }

    public String keyText(int record) {
        return Arguments.text(key(record));
    }

    public long getLong(int record, int field) {
        return values[checked(record, size) * fields + checked(field, fields)];
    }

    public double getDouble(int record, int field) {
        return Double.longBitsToDouble(getLong(record, field));
    }

    private static int checked(int index, int count) {
        if (index < 0 || index >= count) {
            throw new IndexOutOfBoundsException("index " + index + " of " + count);
        }
        return index;
    }
}
