package tributary.hadoop;

import java.io.DataInput;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.io.SecureIOUtils;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.mapred.IFile;
import org.apache.hadoop.mapred.IndexRecord;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.SpillRecord;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.util.ReflectionUtils;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import tributary.RecordBatch;
import tributary.shuffle.MergeStream;

/** In a NodeManager: one partition of some maps' ordinary output files, as records for a stream. */
final class MapOutputs implements MergeStream.Source {
    /** Finds a file in the NodeManager's local folders. */
    interface Folders {
        Path find(String relativePath) throws IOException;
    }

    /** A job must not make the NodeManager load a class of its choice. */
    private static final List<String> CODECS = Arrays.asList("DefaultCodec", "DeflateCodec", "GzipCodec",
            "BZip2Codec", "Lz4Codec", "SnappyCodec", "ZStandardCodec");
    private static final String CODEC_PACKAGE = "org.apache.hadoop.io.compress.";

    private final JobConf conf;
    private final String user;
    private final int valueBytes;
    private final CompressionCodec codec;
    private final List<Path> files = new ArrayList<>();
    private final List<IndexRecord> parts = new ArrayList<>();

    /** Reads the indexes, so that missing output is refused before a stream starts. */
    MapOutputs(JobConf conf, Folders folders, ApplicationId application, String user, SendRequest request)
            throws IOException {
        this.conf = conf;
        this.user = user;
        valueBytes = request.valueBytes;
        codec = newCodec(request.codec);
        for (TaskAttemptID map : request.maps) {
            if (!map.getJobID().toString().equals(jobOf(application))) {
                throw new IOException(map + " belongs to another job");
            }
            String folder = "usercache/" + user + "/appcache/" + application + "/output/" + map;
            SpillRecord index = new SpillRecord(folders.find(folder + "/file.out.index"), conf, user);
            if (request.partition >= index.size()) {
                throw new IOException(map + " has no partition " + request.partition);
            }
            parts.add(index.getIndex(request.partition));
            files.add(folders.find(folder + "/file.out"));
        }
    }

    static String jobOf(ApplicationId application) {
        return new JobID(Long.toString(application.getClusterTimestamp()), application.getId()).toString();
    }

    static void checkCodec(String name) throws IOException {
        if (!name.isEmpty() && CODECS.stream().noneMatch(known -> name.equals(CODEC_PACKAGE + known))) {
            throw new IOException("the map output is compressed by " + name + ", not by one of Hadoop's codecs");
        }
    }

    private CompressionCodec newCodec(String name) throws IOException {
        checkCodec(name);
        try {
            return name.isEmpty() ? null
                    : ReflectionUtils.newInstance(conf.getClassByName(name).asSubclass(CompressionCodec.class), conf);
        } catch (ClassNotFoundException e) {
            throw new IOException("the NodeManager lacks " + name, e);
        }
    }

    @Override
    public void writeTo(MergeStream.Sink sink) throws IOException {
        for (int i = 0; i < files.size(); i++) {
            File file = new File(files.get(i).toUri().getPath());
            try (FSDataInputStream in = SecureIOUtils.openFSDataInputStream(file, user, null)) {
                in.seek(parts.get(i).startOffset);
                copy(new PartReader(in, parts.get(i).partLength), sink);
            }
        }
    }

    private void copy(PartReader reader, MergeStream.Sink sink) throws IOException {
        DataInputBuffer key = new DataInputBuffer();
        DataInputBuffer value = new DataInputBuffer();
        long[] values = new long[1];
        try {
            while (reader.nextRawKey(key)) {
                reader.nextRawValue(value);
                ByteBuffer number = ByteBuffer.wrap(value.getData());
                values[0] = valueBytes == Integer.BYTES ? number.getInt() : number.getLong();
                sink.add(key.getData(), 0, key.getLength(), values);
            }
        } finally {
            reader.close(); // which verifies the checksum, if the records have ended before it
        }
    }

    /** Checks lengths before Hadoop's reader allocates them, since a job can write anything into its files. */
    private final class PartReader extends IFile.Reader<Object, Object> {
        PartReader(FSDataInputStream part, long length) throws IOException {
            super(conf, part, length, codec, null);
        }

        @Override
        protected boolean positionToNextRecord(DataInput input) throws IOException {
            if (!super.positionToNextRecord(input)) {
                return false;
            }
            if (currentKeyLength > RecordBatch.KEY_MAX) {
                throw new IOException("a key has " + currentKeyLength + " bytes, and the limit is "
                        + RecordBatch.KEY_MAX);
            }
            if (currentValueLength != valueBytes) {
                throw new IOException("a value has " + currentValueLength + " bytes, not " + valueBytes);
            }
            return true;
        }
    }
}
