package tributary.hadoop;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.mapred.ShuffleConsumerPlugin;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tributary.Client;
import tributary.Combine;
import tributary.RecordBatch;
import tributary.TribException;
import tributary.shuffle.MergeStream;

/** One try at getting a reducer's input through the switch. If it throws, it has left no trace. */
final class SwitchShuffle<K, V> {
    private static final Logger LOG = LoggerFactory.getLogger(TributaryShuffle.class);

    private final ShuffleConsumerPlugin.Context<K, V> context;
    private final SumJob job;
    private final Settings settings;

    private int maps;
    private Combine.Info info;

    SwitchShuffle(ShuffleConsumerPlugin.Context<K, V> context) throws IOException {
        if (context.getLocalMapFiles() != null) {
            throw new IOException("the whole job runs in one process");
        }
        this.context = context;
        job = new SumJob(context.getJobConf(), context.getCodec());
        settings = new Settings(context.getJobConf());
    }

    RawKeyValueIterator run() throws IOException, InterruptedException {
        Path folder = context.getLocalDirAllocator()
                .getLocalPathForWrite("tributary/" + context.getReduceId(), context.getJobConf());
        RawKeyValueIterator input = null;
        try {
            context.getLocalFS().mkdirs(folder);
            SortedRuns<K, V> totals = new SortedRuns<>(context, folder, job.valueBytes);
            // Connecting first lets the wait for an absent switch pass while maps still run.
            try (Client client = Client.connect(settings.client)) {
                fetch(client, FinishedMaps.await(context), folder, totals);
            }
            input = totals.merge();
        } finally {
            if (input == null) {
                context.getLocalFS().delete(folder, true);
            }
        }
        count();
        return input;
    }

    private void fetch(Client client, Map<String, List<TaskAttemptID>> hosts, Path folder, SortedRuns<K, V> totals)
            throws IOException {
        TaskAttemptID reducer = context.getReduceId();
        MergeStream stream =
                SendRequest.stream(MergeStream.newName(reducer.toString()), hosts.size(), settings.joinTimeout);
        try (Senders senders = new Senders(settings)) {
            int sender = 0;
            for (Map.Entry<String, List<TaskAttemptID>> host : hosts.entrySet()) {
                senders.ask(host.getKey(), reducer.getJobID().toString(), context.getReduceTask().getShuffleSecret(),
                        new SendRequest(stream.name(), hosts.size(), sender++, reducer.getTaskID().getId(),
                                job.valueBytes, job.codec, host.getValue()));
                maps += host.getValue().size();
            }
            senders.start();
            try (Combine combine = stream.openReceiver(client,
                    stream.options().memory(settings.memory).spillDirectory(folder.toUri().getPath()))) {
                receive(combine, totals);
            } catch (TribException e) {
                throw senders.explain(e);
            }
        }
    }

    private void receive(Combine combine, SortedRuns<K, V> totals) throws IOException {
        RecordBatch batch = combine.newBatch();
        while (combine.receive(batch)) {
            for (int i = 0; i < batch.size(); i++) {
                totals.add(batch.keyArray(), batch.keyOffset(i), batch.keyLength(i), batch.getLong(i, 0));
            }
        }
        info = combine.info();
    }

    private void count() {
        context.getShuffledMapsCounter().increment(maps);
        context.getReduceShuffleBytes().increment(info.bytesReceived);
        context.getReporter().incrCounter(TributaryCounter.MERGED_REDUCERS, 1);
        context.getReporter().incrCounter(TributaryCounter.RECORDS_MERGED, info.recordsMerged);
        context.getReporter().incrCounter(TributaryCounter.RECORDS_RECEIVED, info.recordsReceived);
        context.getReporter().incrCounter(TributaryCounter.BYTES_RECEIVED, info.bytesReceived);
        LOG.info("{} got the output of {} maps through the switch, which merged {} records away and delivered {}",
                context.getReduceId(), maps, info.recordsMerged, info.recordsReceived);
    }
}
