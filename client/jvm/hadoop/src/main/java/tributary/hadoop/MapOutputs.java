package tributary.hadoop;

import java.io.Closeable;
import java.io.File;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Deque;
import java.util.List;
import java.util.PriorityQueue;
import java.util.Queue;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.io.SecureIOUtils;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.mapred.IndexRecord;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.SpillRecord;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.util.ReflectionUtils;
import org.apache.hadoop.yarn.api.records.ApplicationId;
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
    private static final int OPEN_MAX = 8;
    private static final int RECORDS_A_TURN = 32;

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

    /**
     * Each part is sorted. Reading several at the same pace, rather than one after another, brings equal keys
     * to the switch close together, so a table has to hold each for less long.
     */
    @Override
    public void writeTo(MergeStream.Sink sink) throws IOException {
        for (int first = 0; first < files.size(); first += OPEN_MAX) {
            Deque<Closeable> open = new ArrayDeque<>();
            try {
                Queue<PartReader> behindFirst = new PriorityQueue<>(Comparator.comparingDouble(PartReader::progress));
                for (int i = first; i < Math.min(first + OPEN_MAX, files.size()); i++) {
                    FSDataInputStream in =
                            SecureIOUtils.openFSDataInputStream(new File(files.get(i).toUri().getPath()), user, null);
                    open.push(in);
                    in.seek(parts.get(i).startOffset);
                    PartReader reader = new PartReader(conf, in, parts.get(i), codec, valueBytes);
                    open.push(reader::release);
                    behindFirst.add(reader);
                }
                for (PartReader reader; (reader = behindFirst.poll()) != null;) {
                    if (reader.copy(RECORDS_A_TURN, sink)) {
                        behindFirst.add(reader);
                    }
                }
            } finally {
                open.forEach(IOUtils::closeStream);
            }
        }
    }
}
