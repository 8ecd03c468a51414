package tributary.hadoop;

import java.io.DataInput;
import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.mapred.IFile;
import org.apache.hadoop.mapred.IndexRecord;
import tributary.RecordBatch;
import tributary.shuffle.MergeStream;

/** Reads one partition of one map's output, whose values are numbers. */
final class PartReader extends IFile.Reader<Object, Object> {
    private final double rawLength;
    private final int valueBytes;
    private final DataInputBuffer key = new DataInputBuffer();
    private final DataInputBuffer value = new DataInputBuffer();
    private final long[] values = new long[1];
    private boolean released;

    PartReader(Configuration conf, FSDataInputStream file, IndexRecord part, CompressionCodec codec, int valueBytes)
            throws IOException {
        super(conf, file, part.partLength, codec, null);
        this.valueBytes = valueBytes;
        rawLength = part.rawLength;
    }

    double progress() {
        return bytesRead / rawLength;
    }

    /** False once the part has ended and its checksum has held. */
    boolean copy(int records, MergeStream.Sink sink) throws IOException {
        for (int i = 0; i < records; i++) {
            if (!nextRawKey(key)) {
                release();
                return false;
            }
            nextRawValue(value);
            values[0] = valueBytes == Integer.BYTES ? value.readInt() : value.readLong();
            sink.add(key.getData(), 0, key.getLength(), values);
        }
        return true;
    }

    /** Closes, once. That verifies the checksum and gives the decompressor back to its pool. */
    void release() throws IOException {
        if (!released) {
            released = true;
            close();
        }
    }

    /** Checks lengths before Hadoop's reader allocates them, since a job can write anything into its files. */
    @Override
    protected boolean positionToNextRecord(DataInput input) throws IOException {
        if (!super.positionToNextRecord(input)) {
            return false;
        }
        if (currentKeyLength > RecordBatch.KEY_MAX) {
            throw new IOException("a key has " + currentKeyLength + " bytes, and the limit is " + RecordBatch.KEY_MAX);
        }
        if (currentValueLength != valueBytes) {
            throw new IOException("a value has " + currentValueLength + " bytes, not " + valueBytes);
        }
        return true;
    }
}
