package tributary.hadoop;

import java.io.File;
import java.io.IOException;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.examples.WordCount;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * WordCount, in which some attempts go wrong midway. Those that trouble.fail names, as in m_000001_0, throw.
 * Those in trouble.stall wait until the file trouble.gate exists.
 */
public final class Trouble {
    private static final int MIDWAY = 500;

    public static final class Words extends WordCount.TokenizerMapper {
        private int lines;

        @Override
        public void map(Object key, Text line, Context context) throws IOException, InterruptedException {
            misbehave(context, ++lines);
            super.map(key, line, context);
        }
    }

    public static final class Totals extends WordCount.IntSumReducer {
        private int words;

        @Override
        public void reduce(Text word, Iterable<IntWritable> counts, Context context)
                throws IOException, InterruptedException {
            misbehave(context, ++words);
            super.reduce(word, counts, context);
        }
    }

    private Trouble() {}

    private static void misbehave(TaskAttemptContext context, int record) throws IOException, InterruptedException {
        if (record != MIDWAY) {
            return;
        }
        if (isNamed(context, "trouble.fail")) {
            throw new IOException("failing midway, as told");
        }
        File gate = new File(context.getConfiguration().get("trouble.gate", ""));
        while (isNamed(context, "trouble.stall") && !gate.exists()) {
            context.progress();
            Thread.sleep(100);
        }
    }

    private static boolean isNamed(TaskAttemptContext context, String property) {
        return Arrays.stream(context.getConfiguration().getTrimmedStrings(property))
                .anyMatch(context.getTaskAttemptID().toString()::endsWith);
    }

    public static void main(String[] arguments) throws Exception {
        Configuration conf = new Configuration();
        String[] folders = new GenericOptionsParser(conf, arguments).getRemainingArgs();
        Job job = Job.getInstance(conf, "trouble");
        job.setMapperClass(Words.class);
        job.setCombinerClass(WordCount.IntSumReducer.class);
        job.setReducerClass(Totals.class);
        job.setOutputKeyClass(Text.class);
        job.setOutputValueClass(IntWritable.class);
        FileInputFormat.addInputPath(job, new Path(folders[0]));
        FileOutputFormat.setOutputPath(job, new Path(folders[1]));
        System.exit(job.waitForCompletion(true) ? 0 : 1);
    }
}
