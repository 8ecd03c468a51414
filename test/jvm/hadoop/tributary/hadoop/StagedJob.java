package tributary.hadoop;

import java.io.File;
import java.io.IOException;
import java.io.StringWriter;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalDirAllocator;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.mapred.AMFeedback;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.IFile;
import org.apache.hadoop.mapred.IndexRecord;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MROutputFiles;
import org.apache.hadoop.mapred.MapTaskCompletionEventsUpdate;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.mapred.ReduceTask;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapred.ShuffleConsumerPlugin;
import org.apache.hadoop.mapred.ShuffleHandler;
import org.apache.hadoop.mapred.SpillRecord;
import org.apache.hadoop.mapred.Task;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapred.TaskCompletionEvent;
import org.apache.hadoop.mapred.TaskStatus;
import org.apache.hadoop.mapred.TaskUmbilicalProtocol;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer;
import org.apache.hadoop.mapreduce.security.token.JobTokenSecretManager;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.util.Progress;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.server.api.ApplicationInitializationContext;
import org.apache.log4j.Logger;
import org.apache.log4j.SimpleLayout;
import org.apache.log4j.WriterAppender;

/** A job with the real shuffle on both sides, whose map output and completion events the test writes. */
final class StagedJob {
    private static int jobs;

    final ApplicationId application = ApplicationId.newInstance(1, ++jobs);
    final byte[] secret = ("the secret of job " + jobs).getBytes(StandardCharsets.UTF_8);
    final String user = System.getProperty("user.name");
    final JobConf conf = new JobConf();
    final List<TaskCompletionEvent> events = new ArrayList<>();
    final Counters counters = new Counters();
    final StringWriter log = new StringWriter();
    CompressionCodec codec;

    private final File root;

    StagedJob(File root, ShuffleHandler handler) throws IOException {
        this.root = root;
        conf.set(MRConfig.LOCAL_DIR, new File(root, "reducer").getPath());
        conf.set(MRJobConfig.COMBINE_CLASS_ATTR, LongSumReducer.class.getName());
        conf.setMapOutputKeyClass(Text.class);
        conf.setMapOutputValueClass(LongWritable.class);
        conf.setNumMapTasks(2);
        conf.setNumReduceTasks(2);
        handler.initializeApplication(new ApplicationInitializationContext(user, application,
                ShuffleHandler.serializeServiceData(new Token<>(new byte[0], secret, new Text(), new Text()))));
    }

    static <T> T stub(Class<T> type, InvocationHandler calls) {
        return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, calls));
    }

    TaskAttemptID attempt(TaskType type, int task, int attempt) {
        return new TaskAttemptID("1", application.getId(), type, task, attempt);
    }

    File output(TaskAttemptID map) {
        return new File(root, "usercache/" + user + "/appcache/" + application + "/output/" + map + "/file.out");
    }

    /** The records go to partition 1, which the reducer reads. Partition 0 holds a decoy. */
    TaskAttemptID map(int task, int attempt, Map<String, Long> records) throws IOException {
        TaskAttemptID id = attempt(TaskType.MAP, task, attempt);
        Files.createDirectories(output(id).getParentFile().toPath());
        SpillRecord index = new SpillRecord(2);
        try (FSDataOutputStream out = FileSystem.getLocal(conf).getRaw().create(new Path(output(id).getPath()))) {
            index.putIndex(write(out, Collections.singletonMap("decoy", 1L)), 0);
            index.putIndex(write(out, new TreeMap<>(records)), 1);
        }
        index.writeToFile(new Path(output(id) + ".index"), conf);
        report(id, TaskCompletionEvent.Status.SUCCEEDED);
        return id;
    }

    void report(TaskAttemptID map, TaskCompletionEvent.Status status) {
        String host = "http://127.0.0." + (1 + map.getTaskID().getId() % 2) + ":" + ShuffleHandler.DEFAULT_SHUFFLE_PORT;
        events.add(new TaskCompletionEvent(events.size(), map, map.getTaskID().getId(), true, status, host));
    }

    /** Runs the plugin, and returns the values that a reducer would see, checking the order of keys. */
    SortedMap<String, List<Long>> reduce() throws Exception {
        WriterAppender listener = new WriterAppender(new SimpleLayout(), log);
        Logger.getLogger(TributaryShuffle.class).addAppender(listener);
        TributaryShuffle<Text, Object> shuffle = new TributaryShuffle<>();
        shuffle.init(context());
        try {
            return read(shuffle.run());
        } finally {
            shuffle.close();
            Logger.getLogger(TributaryShuffle.class).removeAppender(listener);
        }
    }

    long count(TributaryCounter counter) {
        return counters.getCounter(counter);
    }

    private boolean hasInts() {
        return conf.getMapOutputValueClass() == IntWritable.class;
    }

    @SuppressWarnings("unchecked")
    private IndexRecord write(FSDataOutputStream out, Map<String, Long> records) throws IOException {
        long start = out.getPos();
        IFile.Writer<Text, Object> writer =
                new IFile.Writer<>(conf, out, Text.class, (Class<Object>) conf.getMapOutputValueClass(), codec, null);
        for (Map.Entry<String, Long> record : records.entrySet()) {
            long value = record.getValue();
            writer.append(new Text(record.getKey()),
                    hasInts() ? new IntWritable((int) value) : new LongWritable(value));
        }
        writer.close();
        return new IndexRecord(start, writer.getRawLength(), writer.getCompressedLength());
    }

    private SortedMap<String, List<Long>> read(RawKeyValueIterator input) throws IOException {
        SortedMap<String, List<Long>> values = new TreeMap<>();
        while (input.next()) {
            String key = Text.readString(input.getKey());
            values.computeIfAbsent(key, first -> new ArrayList<>())
                    .add(hasInts() ? input.getValue().readInt() : input.getValue().readLong());
            if (!key.equals(values.lastKey())) {
                throw new AssertionError(key + " comes after " + values.lastKey());
            }
        }
        return values;
    }

    private ShuffleConsumerPlugin.Context<Text, Object> context() throws Exception {
        TaskAttemptID id = attempt(TaskType.REDUCE, 1, 0);
        ReduceTask task = new ReduceTask("job.xml", id, 1, conf.getNumMapTasks(), 1);
        task.setShuffleSecret(JobTokenSecretManager.createSecretKey(secret));
        Field status = Task.class.getDeclaredField("taskStatus");
        status.setAccessible(true);
        Counters.Counter other = counters.findCounter("test", "other");
        Reporter reporter = stub(Reporter.class, (self, method, arguments) -> {
            if (method.getName().equals("incrCounter")) {
                counters.incrCounter((Enum<?>) arguments[0], (Long) arguments[1]);
            }
            return method.getName().equals("getCounter") ? other : null;
        });
        return new ShuffleConsumerPlugin.Context<>(id, conf, FileSystem.getLocal(conf), umbilical(),
                new LocalDirAllocator(MRConfig.LOCAL_DIR), reporter, codec, null, null, other, other, other, other,
                other, other, (TaskStatus) status.get(task), new Progress(), new Progress(), task,
                new MROutputFiles(), null);
    }

    private TaskUmbilicalProtocol umbilical() {
        return stub(TaskUmbilicalProtocol.class, (self, method, arguments) -> {
            if (method.getName().equals("statusUpdate")) {
                AMFeedback feedback = new AMFeedback();
                feedback.setTaskFound(true);
                return feedback;
            }
            return new MapTaskCompletionEventsUpdate(events.stream().skip((Integer) arguments[1])
                    .limit((Integer) arguments[2]).toArray(TaskCompletionEvent[]::new), false);
        });
    }
}
