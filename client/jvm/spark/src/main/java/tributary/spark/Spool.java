package tributary.spark;

import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.function.Supplier;
import tributary.RecordBatch;

/**
 * Holds a stream's records back until its counts have been checked: in a buffer of bounded size, and beyond
 * that in a file of whole buffers. It is written once and then read once.
 */
final class Spool implements AutoCloseable {
    private final int fields;
    private final int limit;
    private final Supplier<File> newFile;

    private ByteBuffer buffer = ByteBuffer.allocate(4096);
    private File path;
    private RandomAccessFile file;
    private long spilled;

    /** @param limit in bytes, and no less than the longest record */
    Spool(int fields, int limit, Supplier<File> newFile) {
        this.fields = fields;
        this.limit = limit;
        this.newFile = newFile;
    }

    void add(RecordBatch batch) throws IOException {
        for (int record = 0; record < batch.size(); record++) {
            int length = batch.keyLength(record);
            makeRoom(Character.BYTES + length + fields * Long.BYTES);
            buffer.putChar((char) length).put(batch.keyArray(), batch.keyOffset(record), length);
            for (int field = 0; field < fields; field++) {
                buffer.putLong(batch.getLong(record, field));
            }
        }
    }

    /** Ends the writing. Returns the bytes that went to the file. */
    long rewind() throws IOException {
        if (file != null) {
            spill();
            file.seek(0);
        }
        buffer.flip();
        return spilled;
    }

    boolean hasNext() throws IOException {
        if (!buffer.hasRemaining() && file != null && file.getFilePointer() < spilled) {
            int size = file.readInt();
            file.readFully(buffer.array(), 0, size);
            buffer = ByteBuffer.wrap(buffer.array(), 0, size);
        }
        return buffer.hasRemaining();
    }

    void next(Entry entry) {
        entry.clear();
        entry.extend(buffer.getChar());
        buffer.get(entry.key, 0, entry.length);
        for (int field = 0; field < fields; field++) {
            entry.values[field] = buffer.getLong();
        }
    }

    @Override
    public void close() {
        buffer = ByteBuffer.allocate(0);
        if (file == null) {
            return;
        }
        try {
            file.close();
            Files.deleteIfExists(path.toPath());
        } catch (IOException e) {
            Coordinator.LOG.warn("Cannot remove {}", path, e);
        }
        file = null;
    }

    private void makeRoom(int bytes) throws IOException {
        if (buffer.position() + bytes > limit) {
            spill();
        }
        if (buffer.remaining() < bytes) {
            int used = buffer.position();
            buffer = ByteBuffer.wrap(Arrays.copyOf(buffer.array(), (int) Math.min(limit, 2L * (used + bytes))));
            buffer.position(used);
        }
    }

    private void spill() throws IOException {
        if (file == null) {
            path = newFile.get();
            file = new RandomAccessFile(path, "rw");
        }
        file.writeInt(buffer.position());
        file.write(buffer.array(), 0, buffer.position());
        spilled = file.getFilePointer();
        buffer.clear();
    }
}
