package tributary.spark;

import java.util.Arrays;

/** One record as the switch sees it: key bytes, which are written or read in order, and 64-bit values. */
final class Entry {
    private static final int VARINT_MAX = 10;

    final long[] values;
    byte[] key = new byte[256];
    int length;
    int position;

    Entry(int fields) {
        values = new long[fields];
    }

    void clear() {
        length = 0;
        position = 0;
    }

    /** Lengthens the key by bytes that the caller fills in, and returns where they start. */
    int extend(int bytes) {
        makeRoom(bytes);
        length += bytes;
        return length - bytes;
    }

    void putUnsigned(long number) {
        makeRoom(VARINT_MAX);
        long rest = number;
        for (; (rest & ~0x7fL) != 0; rest >>>= 7) {
            key[length++] = (byte) (rest | 0x80);
        }
        key[length++] = (byte) rest;
    }

    long getUnsigned() {
        long number = 0;
        for (int shift = 0;; shift += 7) {
            byte next = key[position++];
            number |= (next & 0x7fL) << shift;
            if (next >= 0) {
                return number;
            }
        }
    }

    void putSigned(long number) {
        putUnsigned(number << 1 ^ number >> 63);
    }

    long getSigned() {
        long number = getUnsigned();
        return number >>> 1 ^ -(number & 1);
    }

    private void makeRoom(int bytes) {
        if (length + bytes > key.length) {
            key = Arrays.copyOf(key, Math.max(length + bytes, 2 * key.length));
        }
    }
}
