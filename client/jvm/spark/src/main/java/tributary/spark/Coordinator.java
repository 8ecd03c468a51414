package tributary.spark;

import com.codahale.metrics.Gauge;
import com.codahale.metrics.MetricRegistry;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tributary.Field;
import tributary.shuffle.MergeStream;

/**
 * The driver's part. It decides each read, and passes it on to the executors that hold the blocks, since
 * executors have no RPC port. It never talks to the switch, and never waits.
 */
final class Coordinator implements DriverPlugin {
    static final Logger LOG = LoggerFactory.getLogger("tributary.spark");
    private static final String EXTENSIONS = "spark.sql.extensions";
    private static final String CONNECTED = "executorsConnected";
    private static final long PAUSE_MAX_MS = 600_000;

    /** For the shuffle manager, which Spark creates separately. Null on executors. */
    static volatile Coordinator current;

    Settings settings;
    SparkContext context;

    private MetricRegistry metrics;
    private final Map<Integer, ShuffleState> shuffles = new HashMap<>();
    private final Map<String, Messages.Connection> executors = new HashMap<>();
    /** The request of each open stream, by the stream's name. */
    private final Map<String, Messages.Read> streams = new HashMap<>();
    /** Goes up after a timeout. Only connections that were made in this round are used. */
    private int round;
    private long pauseMs;
    private String lastProblem;

    @Override
    public Map<String, String> init(SparkContext spark, PluginContext plugin) {
        context = spark;
        settings = new Settings(spark.conf());
        metrics = plugin.metricRegistry();
        for (Counter counter : Counter.values()) {
            metrics.counter(counter.metric);
        }
        metrics.register(CONNECTED, (Gauge<Long>) this::connectedCount);
        if (settings.obstacle == null) {
            addExtension(spark.conf());
        } else {
            LOG.warn("Every shuffle takes Spark's own path: {}", settings.obstacle);
        }
        spark.addSparkListener(new SparkListener() {
            @Override
            public void onExecutorRemoved(SparkListenerExecutorRemoved event) {
                remove(event.executorId());
            }

            @Override
            public void onTaskEnd(SparkListenerTaskEnd event) {
                endTask(event.taskInfo().taskId());
            }
        });
        current = this;
        return Collections.emptyMap();
    }

    private static void addExtension(SparkConf conf) {
        String given = conf.get(EXTENSIONS, "").trim();
        String name = TributaryExtensions.class.getName();
        if (!given.contains(name)) {
            conf.set(EXTENSIONS, given.isEmpty() ? name : given + "," + name);
        }
    }

    @Override
    public void shutdown() {
        current = null;
    }

    synchronized Map<String, Long> metrics() {
        Map<String, Long> values = new TreeMap<>();
        metrics.getCounters().forEach((name, counter) -> values.put(name, counter.getCount()));
        values.put(CONNECTED, connectedCount());
        return values;
    }

    synchronized void register(int shuffle, Format format) {
        shuffles.put(shuffle, new ShuffleState(format.fields(), settings.minSaving()));
    }

    synchronized void unregister(int shuffle) {
        shuffles.remove(shuffle);
    }

    private synchronized void remove(String executor) {
        executors.remove(executor);
        streams.values().removeIf(read -> read.executor.equals(executor));
    }

    /** A task that is killed may never report on its stream. */
    private synchronized void endTask(long task) {
        streams.values().removeIf(read -> read.task == task);
    }

    private synchronized long connectedCount() {
        return executors.keySet().stream().filter(this::isConnected).count();
    }

    private boolean isConnected(String executor) {
        Messages.Connection connection = executors.get(executor);
        return connection != null && connection.round == round && connection.problem == null;
    }

    @Override
    public synchronized Object receive(Object message) throws Exception {
        if (message instanceof Messages.Read) {
            return decide((Messages.Read) message);
        } else if (message instanceof Messages.Connection) {
            note((Messages.Connection) message);
            return round;
        } else if (message instanceof Messages.Outcome) {
            settle((Messages.Outcome) message);
        } else if (message instanceof Messages.Sample) {
            Messages.Sample sample = (Messages.Sample) message;
            state(sample.shuffle).add(sample);
        } else {
            Messages.Unfit unfit = (Messages.Unfit) message;
            state(unfit.shuffle).unfit = unfit.reason;
        }
        return null;
    }

    /** A task that has been given up may outlive its shuffle. It gets a state that nobody has written to. */
    private ShuffleState state(int shuffle) {
        ShuffleState state = shuffles.get(shuffle);
        return state != null ? state : new ShuffleState(new Field[0], 0);
    }

    private void note(Messages.Connection connection) {
        executors.put(connection.executor, connection);
        if (connection.problem != null && !connection.problem.equals(lastProblem)) {
            lastProblem = connection.problem;
            LOG.warn("Executor {} takes Spark's own path until it can reach the switch: {}", connection.executor,
                    connection.problem);
        }
    }

    private Messages.Grant decide(Messages.Read read) {
        ShuffleState state = state(read.shuffle);
        try {
            state.requireWorthwhile();
            requireSenders(read, state);
            if (streams.size() >= settings.maxStreams) {
                throw new Unmergeable("spark.tributary.maxStreams reducers are reading through the switch already");
            }
            return grant(read, state);
        } catch (Unmergeable e) {
            metrics.counter(Counter.READS_DECLINED.metric).inc();
            if (state.isNews(e.getMessage())) {
                LOG.info("A read of shuffle {} takes Spark's own path: {}", read.shuffle, e.getMessage());
            }
            return null;
        }
    }

    /** Leaves in the read only the executors that can send. */
    private void requireSenders(Messages.Read read, ShuffleState state) throws Unmergeable {
        if (!isConnected(read.executor)) {
            Messages.Connection connection = executors.get(read.executor);
            throw new Unmergeable("its executor is not connected to the switch"
                    + (connection == null || connection.problem == null ? "" : ": " + connection.problem));
        }
        boolean lost = read.mapIds.keySet().removeIf(holder -> !isConnected(holder) || !state.writers.contains(holder));
        if (read.mapIds.values().stream().mapToLong(ids -> ids.length).sum() < 2) {
            throw new Unmergeable(lost ? "the executors that wrote its blocks are gone, or not connected to the switch"
                                       : "fewer than two of its map outputs are on other hosts");
        }
    }

    private Messages.Grant grant(Messages.Read read, ShuffleState state) {
        Messages.Grant grant = new Messages.Grant();
        String name = MergeStream.newName("spark-s" + read.shuffle + "-t" + read.task);
        grant.stream = new MergeStream(name, read.mapIds.size(), settings.timeout, state.fields);
        grant.round = round;
        read.mapIds.forEach((holder, mapIds) -> {
            Messages.Send send = new Messages.Send();
            send.stream = grant.stream;
            send.sender = grant.senders.size();
            send.shuffle = read.shuffle;
            send.startPartition = read.startPartition;
            send.endPartition = read.endPartition;
            send.mapIds = mapIds;
            executors.get(holder).endpoint.send(send);
            grant.senders.add(holder);
        });
        streams.put(name, read);
        return grant;
    }

    private void settle(Messages.Outcome outcome) {
        streams.remove(outcome.stream);
        outcome.counts.forEach((counter, count) -> metrics.counter(counter.metric).inc(count));
        ShuffleState state = state(outcome.shuffle);
        if (outcome.failure == null) {
            pauseMs = 0;
            return;
        }
        if (state.isNews("discarded")) {
            LOG.warn("A read of shuffle {} discarded its stream and takes Spark's own path: {}", outcome.shuffle,
                    state.unfit != null ? state.unfit : outcome.failure);
        }
        if (outcome.timedOut && outcome.round == round) {
            startRound();
        }
    }

    /** Executors reconnect in the background, and until then no task waits for the switch. */
    private void startRound() {
        Messages.Reconnect order = new Messages.Reconnect();
        order.round = ++round;
        order.pauseMs = pauseMs;
        executors.values().forEach(connection -> connection.endpoint.send(order));
        // Where connections succeed but streams keep timing out, the waits become rare.
        pauseMs = Math.min(Math.max(4 * pauseMs, settings.timeout.toMillis()), PAUSE_MAX_MS);
    }
}
