package tributary.spark;

import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import org.apache.spark.SparkEnv;
import org.apache.spark.io.CompressionCodec$;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.shuffle.ShuffleBlockResolver;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.ShuffleBlockBatchId;
import org.apache.spark.storage.ShuffleBlockId;
import scala.Option;
import scala.Tuple2;
import scala.collection.Iterator;
import tributary.RecordBatch;
import tributary.shuffle.MergeStream;

/** The files that this executor wrote for one shuffle, read as entries. Any thread may read, in a task or not. */
final class MapOutputs {
    private final SparkEnv env = SparkEnv.get();
    private final ClassLoader loader = Thread.currentThread().getContextClassLoader();
    private final ShuffleBlockResolver resolver;
    private final int shuffle;
    private final Format format;
    private final Serializer serializer;
    /** Whether neighbouring blocks can be read as one stream. */
    private final boolean joinable;

    /** To be called in a map task, whose class loader the serializer needs. */
    MapOutputs(MergeHandle<?, ?, ?> handle, ShuffleBlockResolver resolver) {
        this.resolver = resolver;
        shuffle = handle.shuffleId();
        format = handle.format;
        serializer = handle.dependency().serializer();
        CompressionCodec$ codecs = CompressionCodec$.MODULE$;
        joinable = serializer.supportsRelocationOfSerializedObjects() && !env.serializerManager().encryptionEnabled()
                && codecs.supportsConcatenationOfSerializedStreams(codecs.createCodec(env.conf()));
    }

    void read(long mapId, int startPartition, int endPartition, MergeStream.Sink sink) throws IOException {
        ClassLoader own = Thread.currentThread().getContextClassLoader();
        Thread.currentThread().setContextClassLoader(loader);
        try {
            if (joinable) {
                read(new ShuffleBlockBatchId(shuffle, mapId, startPartition, endPartition), sink);
                return;
            }
            for (int partition = startPartition; partition < endPartition; partition++) {
                read(new ShuffleBlockId(shuffle, mapId, partition), sink);
            }
        } finally {
            Thread.currentThread().setContextClassLoader(own);
        }
    }

    private void read(BlockId block, MergeStream.Sink sink) throws IOException {
        ManagedBuffer data = resolver.getBlockData(block, Option.empty());
        if (data.size() == 0) {
            return;
        }
        Entry entry = new Entry(format.fields().length);
        try (InputStream file = data.createInputStream();
                InputStream plain = env.serializerManager().wrapStream(block, new BufferedInputStream(file))) {
            if (format instanceof RowFormat) {
                for (RowStream rows = new RowStream(plain, ((RowFormat) format).columnCount()); rows.next();) {
                    add(null, rows.row, entry, sink);
                }
                return;
            }
            Iterator<Tuple2<Object, Object>> records =
                    serializer.newInstance().deserializeStream(plain).asKeyValueIterator();
            while (records.hasNext()) {
                Tuple2<Object, Object> record = records.next();
                add(record._1(), record._2(), entry, sink);
            }
        }
    }

    private void add(Object key, Object value, Entry entry, MergeStream.Sink sink) throws IOException {
        entry.clear();
        format.encode(key, value, entry);
        if (entry.length > RecordBatch.KEY_MAX) {
            throw new Unmergeable("a key is longer than " + RecordBatch.KEY_MAX + " bytes");
        }
        sink.add(entry.key, 0, entry.length, entry.values);
    }
}
