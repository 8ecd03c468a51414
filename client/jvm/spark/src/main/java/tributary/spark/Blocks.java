package tributary.spark;

import java.util.List;
import java.util.Set;
import java.util.stream.LongStream;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.BaseShuffleHandle;
import org.apache.spark.shuffle.BlockStoreShuffleReader;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.sort.SortShuffleManager;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.ShuffleBlockId;
import scala.Product2;
import scala.Tuple2;
import scala.Tuple3;
import scala.collection.Iterator;
import scala.collection.Seq;

/** The blocks of one read, as the winning attempts of the map tasks wrote them. Each is taken by exactly one path. */
final class Blocks {
    private final SparkEnv env = SparkEnv.get();
    private final int shuffle;
    private final int startPartition;
    private final int endPartition;
    private final List<Tuple2<BlockManagerId, Seq<Tuple3<BlockId, Object, Object>>>> places;

    Blocks(int shuffle, int startMap, int endMap, int startPartition, int endPartition) {
        this.shuffle = shuffle;
        this.startPartition = startPartition;
        this.endPartition = endPartition;
        places = Scala.list(env.mapOutputTracker().getMapSizesByExecutorId(shuffle, startMap, endMap, startPartition,
                endPartition));
    }

    /** Asks for the blocks that would cross the network. */
    Messages.Read request() {
        Messages.Read read = new Messages.Read();
        read.shuffle = shuffle;
        read.startPartition = startPartition;
        read.endPartition = endPartition;
        for (Tuple2<BlockManagerId, Seq<Tuple3<BlockId, Object, Object>>> place : places) {
            if (isRemote(place._1())) {
                long[] mapIds = Scala.list(place._2().iterator()).stream()
                        .mapToLong(block -> ((ShuffleBlockId) block._1()).mapId()).distinct().toArray();
                read.mapIds.merge(place._1().executorId(), mapIds,
                        (a, b) -> LongStream.concat(LongStream.of(a), LongStream.of(b)).toArray());
            }
        }
        return read;
    }

    long countOf(Set<String> senders) {
        return places.stream().filter(place -> isSent(place._1(), senders)).mapToLong(place -> place._2().size()).sum();
    }

    /** Reads with Spark's own reader all but the blocks of these senders. */
    Iterator<Product2<Object, Object>> fetchExcept(Set<String> senders, BaseShuffleHandle<Object, ?, Object> handle,
            TaskContext task, ShuffleReadMetricsReporter metrics) {
        return new BlockStoreShuffleReader<>(handle,
                Scala.iterator(places.stream().filter(place -> !isSent(place._1(), senders)).iterator()), task, metrics,
                env.serializerManager(), env.blockManager(), env.mapOutputTracker(),
                SortShuffleManager.canUseBatchFetch(startPartition, endPartition, task)).read();
    }

    private boolean isSent(BlockManagerId place, Set<String> senders) {
        return senders.contains(place.executorId()) && isRemote(place);
    }

    private boolean isRemote(BlockManagerId place) {
        BlockManagerId self = env.blockManager().blockManagerId();
        boolean onThisDisk = place.host().equals(self.host()) && env.blockManager().hostLocalDirManager().isDefined();
        return !place.executorId().equals(self.executorId()) && !onThisDisk;
    }
}
