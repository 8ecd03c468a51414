package tributary;

import java.nio.ByteBuffer;

/** Bytes for C: part of a direct buffer, which it uses in place, or of a primitive array, which it copies. */
final class Region {
    static final Region NONE = new Region(null, false, 0, 0);

    final Object base;
    final boolean direct;
    final long offset;
    final long size;

    private Region(Object base, boolean direct, long offset, long size) {
        this.base = base;
        this.direct = direct;
        this.offset = offset;
        this.size = size;
    }

    static Region of(Object array, long size) {
        return new Region(array, false, 0, size);
    }

    static Region input(ByteBuffer buffer) {
        // A slice of our own, which no other thread can move. It keeps direct memory alive too.
        ByteBuffer bytes = buffer.slice();
        if (bytes.isDirect()) {
            return new Region(bytes, true, 0, bytes.capacity());
        }
        if (bytes.hasArray()) {
            return new Region(bytes.array(), false, bytes.arrayOffset(), bytes.capacity());
        }
        byte[] copy = new byte[bytes.capacity()];
        bytes.get(copy);
        return of(copy, copy.length);
    }

    static Region output(ByteBuffer buffer) {
        Arguments.require(!buffer.isReadOnly(), "the output buffer is read-only");
        return input(buffer);
    }

    Region holding(long bytes, String what) {
        if (size != bytes) {
            throw new IllegalArgumentException("the " + what + " has " + size + " bytes remaining, but needs " + bytes);
        }
        return this;
    }
}
