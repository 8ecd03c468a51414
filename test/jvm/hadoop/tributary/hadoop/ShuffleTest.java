package tributary.hadoop;

import static java.util.Arrays.asList;
import static java.util.Collections.emptyMap;
import static java.util.Collections.singletonList;
import static java.util.Collections.singletonMap;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.net.Socket;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.compress.GzipCodec;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapred.TaskCompletionEvent.Status;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.lib.reduce.IntSumReducer;
import org.apache.hadoop.mapreduce.security.token.JobTokenSecretManager;
import org.apache.hadoop.mapreduce.task.reduce.Shuffle;
import org.apache.hadoop.util.ReflectionUtils;
import org.apache.hadoop.yarn.server.api.ApplicationTerminationContext;
import org.apache.hadoop.yarn.server.api.AuxiliaryLocalPathHandler;
import org.junit.AfterClass;
import org.junit.Before;
import org.junit.BeforeClass;
import org.junit.ClassRule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;

/** The cases that a real cluster makes too slow or too rare. It needs a lab host, for its ports. */
public class ShuffleTest {
    @ClassRule
    public static final TemporaryFolder ROOT = new TemporaryFolder();

    private static final int MAX_STREAMS = 8;
    private static final Settings DEFAULTS = new Settings(new Configuration(false));
    private static TributaryShuffleHandler handler;

    private StagedJob job;

    @BeforeClass
    public static void startHandler() {
        handler = new TributaryShuffleHandler();
        handler.setAuxiliaryLocalPathHandler(StagedJob.stub(AuxiliaryLocalPathHandler.class,
                (self, method, arguments) -> new Path(ROOT.getRoot().getPath(), (String) arguments[0])));
        Configuration conf = new Configuration();
        conf.setInt("tributary.shuffle.max.streams", MAX_STREAMS);
        handler.init(conf);
        handler.start();
    }

    @AfterClass
    public static void stopHandler() {
        handler.stop();
    }

    @Before
    public void newJob() throws IOException {
        job = new StagedJob(ROOT.getRoot(), handler);
    }

    private static void assertSays(String expected, Object text) {
        assertTrue(text.toString(), text.toString().contains(expected));
    }

    private void assertMerged(Map<String, Long> totals) throws Exception {
        Map<String, List<Long>> expected = new TreeMap<>();
        totals.forEach((key, total) -> expected.put(key, singletonList(total)));
        long before = job.count(TributaryCounter.MERGED_REDUCERS);
        Map<String, List<Long>> seen = job.reduce();
        assertEquals(job.log.toString(), before + 1, job.count(TributaryCounter.MERGED_REDUCERS));
        assertEquals(expected, seen);
    }

    /** Two maps give one key, whose values must then arrive apart. */
    private void assertStock(String reason, String key, long first, long second) throws Exception {
        job.map(0, 0, singletonMap(key, first));
        job.map(1, 0, singletonMap(key, second));
        Map<String, List<Long>> seen = job.reduce();
        seen.values().forEach(Collections::sort);
        assertEquals(singletonMap(key, asList(first, second)), seen);
        assertEquals(1, job.count(TributaryCounter.STOCK_REDUCERS));
        assertEquals(0, job.count(TributaryCounter.MERGED_REDUCERS));
        assertSays(reason, job.log);
    }

    @Test
    public void compressedOutputLargerThanAllBuffers() throws Exception {
        job.codec = ReflectionUtils.newInstance(GzipCodec.class, job.conf);
        job.conf.setNumMapTasks(20);
        job.conf.setInt("tributary.memory.mb", 1);
        job.conf.setInt(MRJobConfig.IO_SORT_MB, 1);
        job.conf.setInt(MRJobConfig.IO_SORT_FACTOR, 2);
        Random random = new Random(3);
        Map<String, Long> totals = new TreeMap<>();
        for (int map = 0; map < 20; map++) {
            Map<String, Long> records = new TreeMap<>();
            for (int i = 0; i < 8000; i++) {
                records.put("schlüssel " + random.nextInt(200_000), random.nextLong() >> 4);
            }
            records.forEach((key, value) -> totals.merge(key, value, Long::sum));
            job.map(map, 0, records);
        }
        assertMerged(totals);
        assertTrue(job.count(TributaryCounter.RECORDS_MERGED) > 0);
    }

    @Test
    public void exactlyOneAttemptOfEachMapCounts() throws Exception {
        job.conf.setNumMapTasks(4);
        job.map(0, 0, singletonMap("key", 1L));
        job.report(job.map(0, 1, singletonMap("key", 1L)), Status.SUCCEEDED);
        job.report(job.map(1, 0, singletonMap("lost with its node", 1L)), Status.OBSOLETE);
        job.map(1, 1, singletonMap("key", 10L));
        job.report(job.attempt(TaskType.MAP, 2, 0), Status.FAILED);
        job.map(2, 1, singletonMap("key", 100L));
        job.report(job.attempt(TaskType.MAP, 2, 2), Status.KILLED);
        job.report(job.attempt(TaskType.MAP, 3, 3), Status.TIPFAILED);
        assertMerged(singletonMap("key", 111L));
    }

    @Test
    public void anEmptyPartition() throws Exception {
        job.map(0, 0, emptyMap());
        job.map(1, 0, emptyMap());
        assertMerged(emptyMap());
    }

    @Test
    public void theNodeManagerOutlastsARestartOfTheSwitch() throws Exception {
        job.map(0, 0, singletonMap("key", 1L));
        job.map(1, 0, singletonMap("key", 2L));
        assertMerged(singletonMap("key", 3L));
        Process restart = new ProcessBuilder("sh", "-c", "trib-lab kill && trib-lab start").inheritIO().start();
        assertEquals(0, restart.waitFor());
        assertMerged(singletonMap("key", 3L));
    }

    @Test
    public void aCombinerThatTheJobVouchesFor() throws Exception {
        job.conf.set(MRJobConfig.COMBINE_CLASS_ATTR, "my.Sum");
        assertStock("the combiner my.Sum is not a known sum reducer", "key", -7, 2);
        job.conf.set("tributary.sum.combiners", "your.Sum, my.Sum");
        assertMerged(singletonMap("key", -5L));
    }

    @Test
    public void aTotalBeyondAnInt() throws Exception {
        job.conf.setMapOutputValueClass(IntWritable.class);
        job.conf.set(MRJobConfig.COMBINE_CLASS_ATTR, IntSumReducer.class.getName());
        assertStock("-2147483649, does not fit", "key", Integer.MIN_VALUE, -1);
    }

    @Test
    public void aTotalBeyondALong() throws Exception {
        assertStock("64 bits", "key", 1, Long.MAX_VALUE);
    }

    @Test
    public void aKeyBeyondTheLimit() throws Exception {
        assertStock("the limit is 65535", String.join("", Collections.nCopies(70_000, "k")), 1, 2);
    }

    @Test
    public void aNodeManagerWithoutTheHandler() throws Exception {
        job.conf.setInt("tributary.shuffle.port", DEFAULTS.port + 1);
        assertStock("NodeManager 127.0.0.1:13564: java.net.ConnectException", "key", 1, 2);
    }

    @Test
    public void anAbsentSwitch() throws Exception {
        job.conf.set("tributary.switch", "127.0.0.1");
        job.conf.set("tributary.timeout", "500ms");
        assertStock("127.0.0.1", "key", 1, 2);
    }

    @Test
    public void aWrongSetting() throws Exception {
        job.conf.set("tributary.timeout", "soon");
        assertStock("tributary.timeout is \"soon\", but must be a time", "key", 1, 2);
    }

    @Test
    public void aMissingKeyFile() throws Exception {
        job.conf.set("tributary.key.file", ROOT.getRoot() + "/missing.key");
        assertStock("missing.key", "key", 1, 2);
    }

    @Test
    public void aBusyNodeManager() throws Exception {
        List<Socket> idle = new ArrayList<>();
        try {
            while (idle.size() < MAX_STREAMS) {
                Socket socket = new Socket("127.0.0.1", DEFAULTS.port);
                byte[] greeting = new byte[6];
                IOUtils.readFully(socket.getInputStream(), greeting, 0, greeting.length);
                if (greeting[5] == 0) {
                    idle.add(socket);
                } else {
                    socket.close(); // an earlier test's stream is still ending
                }
            }
            assertStock("tributary.shuffle.max.streams", "key", 1, 2);
        } finally {
            for (Socket socket : idle) {
                socket.shutdownOutput();
                IOUtils.copyBytes(socket.getInputStream(), new IOUtils.NullOutputStream(), 100, true);
            }
        }
    }

    @Test
    public void damagedOutputIsNeverSummed() throws Exception {
        job.map(0, 0, singletonMap("key", 1L));
        File file = job.output(job.map(1, 0, singletonMap("key", 2L)));
        try (RandomAccessFile damaged = new RandomAccessFile(file, "rw")) {
            damaged.seek(file.length() - 7); // the value's last byte, before the end mark and the checksum
            damaged.write(3);
        }
        job.conf.setLong(MRJobConfig.MAX_SHUFFLE_FETCH_RETRY_DELAY, 100);
        job.conf.setBoolean(MRJobConfig.SHUFFLE_FETCH_RETRY_ENABLED, false);
        assertThrows("the stock shuffle cannot read it either", Shuffle.ShuffleError.class, job::reduce);
        assertSays("Checksum", job.log);
    }

    @Test
    public void jobsThatAreLeftAlone() throws Exception {
        String[][] cases = {
            {MRJobConfig.COMBINE_CLASS_ATTR, null, "no combiner"},
            {"mapred.combiner.class", "old.Combiner", "old.Combiner"},
            {MRJobConfig.MAP_OUTPUT_VALUE_CLASS, "org.apache.hadoop.io.Text", "not IntWritable or LongWritable"},
            {"io.serializations", "org.apache.hadoop.io.serializer.JavaSerialization", "io.serializations"},
            {MRJobConfig.KEY_COMPARATOR, "my.Order", "by bytes"},
            {MRJobConfig.GROUP_COMPARATOR_CLASS, "my.Order", "by bytes"},
            {MRJobConfig.COMBINER_GROUP_COMPARATOR_CLASS, "my.Order", "by bytes"},
            {"mapreduce.shuffle.ssl.enabled", "true", "would see the records"},
            {MRJobConfig.MR_ENCRYPTED_INTERMEDIATE_DATA, "true", "would see the records"},
            {MRJobConfig.MAP_OUTPUT_COLLECTOR_CLASS_ATTR, "my.Collector", "my.Collector"},
            {MRJobConfig.NUM_MAPS, "1", "nothing to merge"},
        };
        for (String[] each : cases) {
            JobConf conf = new JobConf(job.conf);
            conf.unset(each[0]);
            if (each[1] != null) {
                conf.set(each[0], each[1]);
            }
            assertSays(each[2], assertThrows(each[0], IOException.class, () -> new SumJob(conf, null)));
        }
        assertSays("codecs", assertThrows(IOException.class, () -> new SumJob(job.conf, new GzipCodec() {})));
    }

    private void ask(StagedJob as, byte[] secret, TaskAttemptID map, int partition, String codec) throws IOException {
        try (Senders senders = new Senders(DEFAULTS)) {
            senders.ask("127.0.0.1", MapOutputs.jobOf(as.application),
                    JobTokenSecretManager.createSecretKey(secret),
                    new SendRequest("stream", 1, 0, partition, Long.BYTES, codec, singletonList(map)));
            senders.start();
        }
    }

    @Test
    public void onlyTheJobsTokenOpensItsOutput() throws Exception {
        TaskAttemptID map = job.map(0, 0, singletonMap("key", 1L));
        StagedJob other = new StagedJob(ROOT.getRoot(), handler);
        Class<IOException> refused = IOException.class;
        assertSays("not signed with the job's token", assertThrows(refused, () -> ask(job, other.secret, map, 1, "")));
        assertSays("belongs to another job", assertThrows(refused, () -> ask(other, other.secret, map, 1, "")));
        assertSays("has no partition 2", assertThrows(refused, () -> ask(job, job.secret, map, 2, "")));
        assertSays("codecs", assertThrows(refused, () -> ask(job, job.secret, map, 1, "java.lang.Thread")));
        handler.stopApplication(new ApplicationTerminationContext(job.application));
        assertSays("no token of this job", assertThrows(refused, () -> ask(job, job.secret, map, 1, "")));
    }
}
