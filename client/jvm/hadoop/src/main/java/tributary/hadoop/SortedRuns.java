package tributary.hadoop;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.io.RawComparator;
import org.apache.hadoop.mapred.IFile;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.Merger;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.mapred.ShuffleConsumerPlugin;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.util.IndexedSortable;
import org.apache.hadoop.util.QuickSort;

/** Sorts the totals for the reducer in bounded memory, into files that Hadoop's own merger reads. */
final class SortedRuns<K, V> implements IndexedSortable {
    /** Of a record's index entry, which holds its offset and its key's length. */
    private static final int ENTRY_BYTES = Long.BYTES;
    private static final int FIRST_BYTES = 1 << 16;

    private final ShuffleConsumerPlugin.Context<K, V> context;
    private final JobConf job;
    private final FileSystem files;
    private final Path folder;
    private final RawComparator<K> comparator;
    private final int valueBytes;
    private final long limit;
    private final List<Path> runs = new ArrayList<>();

    /** Each record's key, then its value. */
    private ByteBuffer records = ByteBuffer.allocate(FIRST_BYTES);
    private long[] entries = new long[FIRST_BYTES / ENTRY_BYTES];
    private int count;

    @SuppressWarnings("unchecked")
    SortedRuns(ShuffleConsumerPlugin.Context<K, V> context, Path folder, int valueBytes) throws IOException {
        this.context = context;
        this.folder = folder;
        this.valueBytes = valueBytes;
        job = context.getJobConf();
        files = FileSystem.getLocal(job).getRaw();
        comparator = job.getOutputKeyComparator();
        // The arrays double as they grow, so for a moment they take three times the limit.
        long wanted = job.getLong(MRJobConfig.IO_SORT_MB, MRJobConfig.DEFAULT_IO_SORT_MB) << 20;
        limit = Math.min(Math.min(wanted, 1 << 29), Runtime.getRuntime().maxMemory() / 8);
    }

    void add(byte[] key, int offset, int length, long total) throws IOException {
        if (valueBytes == Integer.BYTES && total != (int) total) {
            // Whether it wraps depends on the reducer, and on which values the stock shuffle adds up first.
            throw new IOException("a key's total, " + total + ", does not fit an IntWritable");
        }
        if (records.position() + (long) count * ENTRY_BYTES >= limit) {
            spill();
        }
        reserve(length + valueBytes);
        entries[count++] = (long) records.position() << Integer.SIZE | length;
        records.put(key, offset, length);
        if (valueBytes == Integer.BYTES) {
            records.putInt((int) total);
        } else {
            records.putLong(total);
        }
    }

    @SuppressWarnings("unchecked")
    RawKeyValueIterator merge() throws IOException {
        spill();
        return Merger.merge(job, files, (Class<K>) job.getMapOutputKeyClass(),
                (Class<V>) job.getMapOutputValueClass(), null, runs.toArray(new Path[0]), true,
                Math.max(2, job.getInt(MRJobConfig.IO_SORT_FACTOR, MRJobConfig.DEFAULT_IO_SORT_FACTOR)),
                new Path(context.getReduceId() + "-tributary"), comparator, context.getReporter(),
                context.getSpilledRecordsCounter(), null, null);
    }

    @Override
    public int compare(int i, int j) {
        byte[] bytes = records.array();
        return comparator.compare(bytes, offset(i), keyLength(i), bytes, offset(j), keyLength(j));
    }

    @Override
    public void swap(int i, int j) {
        long entry = entries[i];
        entries[i] = entries[j];
        entries[j] = entry;
    }

    private int offset(int record) {
        return (int) (entries[record] >> Integer.SIZE);
    }

    private int keyLength(int record) {
        return (int) entries[record];
    }

    private void reserve(int bytes) {
        if (records.remaining() < bytes) {
            int used = records.position();
            records = ByteBuffer.allocate(2 * used + bytes).put(records.array(), 0, used);
        }
        if (count == entries.length) {
            entries = Arrays.copyOf(entries, 2 * count);
        }
    }

    private void spill() throws IOException {
        if (count > 1) {
            new QuickSort().sort(this, 0, count);
        }
        Path run = new Path(folder, "run" + runs.size());
        try (FSDataOutputStream out = files.create(run)) {
            IFile.Writer<K, V> writer = new IFile.Writer<>(job, out, null, null, null, null);
            DataInputBuffer key = new DataInputBuffer();
            DataInputBuffer value = new DataInputBuffer();
            for (int i = 0; i < count; i++) {
                key.reset(records.array(), offset(i), keyLength(i));
                value.reset(records.array(), offset(i) + keyLength(i), valueBytes);
                writer.append(key, value);
            }
            writer.close();
        }
        runs.add(run);
        records.clear();
        count = 0;
    }
}
