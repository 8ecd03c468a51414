package tributary.hadoop;

import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.apache.hadoop.mapred.ShuffleConsumerPlugin;
import org.apache.hadoop.mapred.TaskCompletionEvent;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.mapreduce.TaskID;

/** Follows the job's completion events, to pick exactly one attempt of every map. */
final class FinishedMaps {
    private static final long POLL_MS = 500;
    /** The stock shuffle's bounds, which spare the ApplicationMaster when many reducers ask at once. */
    private static final int EVENTS_IN_FLIGHT = 3_000_000;
    private static final int FEWEST_EVENTS = 100;
    private static final int MOST_EVENTS = 10_000;

    /** For each map, the attempts whose output still counts, and their hosts. */
    private final Map<TaskID, Map<TaskAttemptID, String>> outputs = new HashMap<>();
    /** Maps that failed for good, in a job that allows some to. */
    private final Set<TaskID> abandoned = new HashSet<>();

    private FinishedMaps() {}

    /** Waits for all maps, and returns their attempts by host. */
    static Map<String, List<TaskAttemptID>> await(ShuffleConsumerPlugin.Context<?, ?> context)
            throws IOException, InterruptedException {
        org.apache.hadoop.mapred.TaskAttemptID reducer =
                org.apache.hadoop.mapred.TaskAttemptID.downgrade(context.getReduceId());
        int maps = context.getJobConf().getNumMapTasks();
        int most = Math.min(MOST_EVENTS,
                Math.max(FEWEST_EVENTS, EVENTS_IN_FLIGHT / context.getJobConf().getNumReduceTasks()));
        FinishedMaps finished = new FinishedMaps();
        for (int seen = 0;;) {
            TaskCompletionEvent[] events = context.getUmbilical()
                    .getMapCompletionEvents(reducer.getJobID(), seen, most, reducer).getMapTaskCompletionEvents();
            seen += events.length;
            for (TaskCompletionEvent event : events) {
                finished.apply(event);
            }
            if (events.length < most) {
                if (finished.count() >= maps) {
                    return finished.byHost();
                }
                // Waiting counts as half of the copy phase, or the reducer would look stuck and be speculated.
                context.getCopyPhase().set(0.5f * finished.count() / maps);
                Thread.sleep(POLL_MS);
            }
        }
    }

    private void apply(TaskCompletionEvent event) {
        TaskAttemptID attempt = event.getTaskAttemptId();
        TaskID map = attempt.getTaskID();
        Map<TaskAttemptID, String> attempts = outputs.computeIfAbsent(map, key -> new LinkedHashMap<>());
        if (event.getTaskStatus() == TaskCompletionEvent.Status.SUCCEEDED) {
            attempts.put(attempt, hostOf(event.getTaskTrackerHttp()));
        } else {
            attempts.remove(attempt);
        }
        if (event.getTaskStatus() == TaskCompletionEvent.Status.TIPFAILED) {
            abandoned.add(map);
        }
        if (attempts.isEmpty() || abandoned.contains(map)) {
            outputs.remove(map);
        }
    }

    private static String hostOf(String address) {
        String host = URI.create(address).getHost();
        if (host == null) {
            throw new IllegalArgumentException("no host name in the map output's address " + address);
        }
        return host;
    }

    private int count() {
        return outputs.size() + abandoned.size();
    }

    private Map<String, List<TaskAttemptID>> byHost() {
        Map<String, List<TaskAttemptID>> hosts = new TreeMap<>();
        for (Map<TaskAttemptID, String> attempts : outputs.values()) {
            Map.Entry<TaskAttemptID, String> first = attempts.entrySet().iterator().next();
            hosts.computeIfAbsent(first.getValue(), host -> new ArrayList<>()).add(first.getKey());
        }
        return hosts;
    }
}
