package tributary.spark;

import com.clearspring.analytics.stream.cardinality.HyperLogLog;
import java.io.IOException;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.rpc.RpcEndpoint;
import org.apache.spark.rpc.RpcEnv;
import org.apache.spark.sql.catalyst.expressions.XXH64;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.util.ThreadUtils;
import scala.PartialFunction;
import scala.runtime.BoxedUnit;
import tributary.shuffle.MergeStream;

/** An executor's part. It sends its map outputs into reducers' streams, on threads that need no task slot. */
final class Agent implements ExecutorPlugin {
    /** Partitions are by key, so one in this many is a fair sample of how often keys repeat. */
    private static final int SAMPLE_SHARE = 16;

    /** For the shuffle manager, which Spark creates separately. Null on the driver. */
    static volatile Agent current;

    final Map<Integer, MapOutputs> outputs = new ConcurrentHashMap<>();
    Settings settings;
    Link link;

    private PluginContext driver;
    /** All senders of a stream must run at once, so nothing may queue here. The driver bounds the streams. */
    private final ExecutorService senders = ThreadUtils.newDaemonCachedThreadPool("tributary-sender");

    @Override
    public void init(PluginContext context, Map<String, String> extraConf) {
        driver = context;
        settings = new Settings(context.conf());
        if (settings.obstacle == null) {
            link = new Link(settings, context, SparkEnv.get().rpcEnv().setupEndpoint("tributary", new Inbox()));
            link.start();
            current = this;
        }
    }

    @Override
    public void shutdown() {
        current = null;
        senders.shutdownNow();
        if (link != null) {
            link.close();
        }
    }

    String executor() {
        return driver.executorID();
    }

    /** The driver's reply, or null if there is none. No shuffle depends on an answer. */
    Object ask(Object message) {
        try {
            if (!Thread.currentThread().isInterrupted()) {
                return driver.ask(message);
            }
            driver.send(message);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        } catch (Exception e) {
            Coordinator.LOG.warn("The driver did not answer", e);
        }
        return null;
    }

    /** Tells the driver about a map output that has just been written. */
    void sample(int shuffle, long mapId, int mapIndex, int partitions) {
        Messages.Sample sample = new Messages.Sample();
        sample.executor = executor();
        sample.shuffle = shuffle;
        sample.mapIndex = mapIndex;
        HyperLogLog keys = ShuffleState.newSketch();
        int end = (partitions + SAMPLE_SHARE - 1) / SAMPLE_SHARE;
        try {
            read(shuffle, mapId, 0, end, (key, offset, length, values) -> {
                keys.offerHashed(XXH64.hashUnsafeBytes(key, Platform.BYTE_ARRAY_OFFSET + offset, length, 0));
                sample.records++;
            });
            sample.distinctKeys = keys.getBytes();
            ask(sample);
        } catch (IOException | RuntimeException e) {
            Coordinator.LOG.info("Map output {} of shuffle {} was not sampled: {}", mapId, shuffle, e.toString());
        }
    }

    private void send(Messages.Send order) {
        try {
            order.stream.send(link.client(), order.sender, sink -> {
                for (long mapId : order.mapIds) {
                    read(order.shuffle, mapId, order.startPartition, order.endPartition, sink);
                }
            });
        } catch (IOException | RuntimeException e) {
            // The stream has failed for the reducer too, which reports it.
            Coordinator.LOG.info("Stopped sending to {}: {}", order.stream.name(), e.toString());
        }
    }

    private void read(int shuffle, long mapId, int start, int end, MergeStream.Sink sink) throws IOException {
        MapOutputs files = outputs.get(shuffle);
        if (files == null) {
            throw new IOException("shuffle " + shuffle + " has been removed");
        }
        try {
            files.read(mapId, start, end, sink);
        } catch (Unmergeable e) {
            Messages.Unfit unfit = new Messages.Unfit();
            unfit.shuffle = shuffle;
            unfit.reason = e.getMessage();
            ask(unfit);
            throw e;
        }
    }

    private final class Inbox implements RpcEndpoint {
        @Override
        public RpcEnv rpcEnv() {
            return SparkEnv.get().rpcEnv();
        }

        @Override
        public PartialFunction<Object, BoxedUnit> receive() {
            return Scala.forAll(message -> {
                if (message instanceof Messages.Send) {
                    senders.execute(() -> send((Messages.Send) message));
                } else {
                    Messages.Reconnect order = (Messages.Reconnect) message;
                    link.reconnect(order.round, order.pauseMs);
                }
            });
        }
    }
}
