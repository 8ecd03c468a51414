package tributary.spark;

import java.io.Serializable;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.HashSet;
import org.apache.spark.rpc.RpcEndpointRef;
import tributary.shuffle.MergeStream;

/** What the driver and the executors tell each other over Spark's own RPC, and so under its authentication. */
@SuppressWarnings("serial")
final class Messages {
    private Messages() {}

    /** To the driver, after an attempt to reach the switch. The reply is the driver's round. */
    static final class Connection implements Serializable {
        String executor;
        RpcEndpointRef endpoint;
        int round;
        /** Null if the executor is connected. */
        String problem;
    }

    /** To executors: connections of earlier rounds are in doubt, so make a new one after a pause. */
    static final class Reconnect implements Serializable {
        int round;
        long pauseMs;
    }

    /** To the driver: a map task's keys in the first few partitions. */
    static final class Sample implements Serializable {
        String executor;
        int shuffle;
        int mapIndex;
        long records;
        byte[] distinctKeys;
    }

    /** To the driver: a record that cannot travel, so that later reducers need not try. */
    static final class Unfit implements Serializable {
        int shuffle;
        String reason;
    }

    /** To the driver, from a reducer. The reply is a Grant, or null for Spark's own path. */
    static final class Read implements Serializable {
        String executor;
        long task;
        int shuffle;
        int startPartition;
        int endPartition;
        /** The map outputs that would cross the network, by the executor that wrote them. */
        final HashMap<String, long[]> mapIds = new HashMap<>();
    }

    static final class Grant implements Serializable {
        MergeStream stream;
        int round;
        /** The executors whose blocks come through the stream. */
        final HashSet<String> senders = new HashSet<>();
    }

    /** To an executor that holds blocks of a Read. */
    static final class Send implements Serializable {
        MergeStream stream;
        int sender;
        int shuffle;
        int startPartition;
        int endPartition;
        long[] mapIds;
    }

    /** To the driver: how a granted read ended. */
    static final class Outcome implements Serializable {
        String stream;
        int shuffle;
        int round;
        final EnumMap<Counter, Long> counts = new EnumMap<>(Counter.class);
        /** Why the stream was discarded, or null. */
        String failure;
        /** The failure took a timeout, which the next reader should not have to wait for again. */
        boolean timedOut;
    }
}
