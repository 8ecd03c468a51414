package tributary.spark;

import java.io.IOException;
import java.io.InputStream;
import java.util.Arrays;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.unsafe.Platform;

/**
 * Reads what UnsafeRowSerializer wrote: each row follows its size in four big-endian bytes. Spark's own reader
 * takes a lock for each of those bytes and copies each row, while this one points into a buffer.
 */
final class RowStream {
    /** Valid until the next call of next(). */
    final UnsafeRow row;

    private final InputStream in;
    private final int sizeMin;
    private byte[] buffer = new byte[16 * 1024];
    private int position;
    private int end;

    RowStream(InputStream in, int columns) {
        this.in = in;
        row = new UnsafeRow(columns);
        sizeMin = UnsafeRow.calculateBitSetWidthInBytes(columns) + columns * Long.BYTES;
    }

    boolean next() throws IOException {
        if (!fill(Integer.BYTES) && position == end) {
            return false;
        }
        int size = 0;
        for (int i = 0; i < Integer.BYTES && position < end; i++) {
            size = size << Byte.SIZE | buffer[position++] & 0xff;
        }
        if (size < sizeMin || size % Long.BYTES != 0 || !fill(size)) {
            throw new IOException("a map output is cut short, or does not hold rows");
        }
        row.pointTo(buffer, Platform.BYTE_ARRAY_OFFSET + position, size);
        position += size;
        return true;
    }

    /** Whether that many bytes follow. The buffer grows only as they arrive, since a size may be corrupt. */
    private boolean fill(int bytes) throws IOException {
        if (end - position >= bytes) {
            return true;
        }
        System.arraycopy(buffer, position, buffer, 0, end - position);
        end -= position;
        position = 0;
        while (end < bytes) {
            if (end == buffer.length) {
                buffer = Arrays.copyOf(buffer, (int) Math.min(bytes, 2L * end));
            }
            int count = in.read(buffer, end, buffer.length - end);
            if (count < 0) {
                return false;
            }
            end += count;
        }
        return true;
    }
}
