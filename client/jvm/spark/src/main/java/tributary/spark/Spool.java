package tributary.spark;

import java.io.Closeable;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.util.Arrays;
import org.apache.spark.SparkEnv;
import tributary.RecordBatch;

/**
 * Holds a stream's records back until its counts have been checked: in a buffer of bounded size, and beyond
 * that in a file of whole buffers. The file is encrypted if Spark's are. A spool is written once and then
 * read once.
 */
final class Spool implements AutoCloseable {
    private final int fields;
    private final int limit;
    private final SparkEnv env = SparkEnv.get();

    private ByteBuffer buffer = ByteBuffer.allocate(4096);
    private File path;
    private DataOutputStream out;
    private DataInputStream in;
    private int buffersInFile;

    /** @param limit in bytes, and no less than the longest record */
    Spool(int fields, int limit) {
        this.fields = fields;
        this.limit = limit;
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
        if (path != null) {
            spill();
            out.close();
            out = null;
            in = new DataInputStream(env.serializerManager().wrapForEncryption(new FileInputStream(path)));
        }
        buffer.flip();
        return path == null ? 0 : path.length();
    }

    boolean hasNext() throws IOException {
        if (!buffer.hasRemaining() && buffersInFile > 0) {
            buffersInFile--;
            int size = in.readInt();
            in.readFully(buffer.array(), 0, size);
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
        if (path == null) {
            return;
        }
        Closeable file = in != null ? in : out;
        try {
            Files.deleteIfExists(path.toPath());
            if (file != null) {
                file.close();
            }
        } catch (IOException e) {
            Coordinator.LOG.warn("Cannot remove {}", path, e);
        }
        path = null;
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
        if (path == null) {
            path = env.blockManager().diskBlockManager().createTempLocalBlock()._2();
            out = new DataOutputStream(env.serializerManager().wrapForEncryption(new FileOutputStream(path)));
        }
        out.writeInt(buffer.position());
        out.write(buffer.array(), 0, buffer.position());
        buffersInFile++;
        buffer.clear();
    }
}
