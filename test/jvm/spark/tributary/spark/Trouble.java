package tributary.spark;

import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.api.java.UDF2;

/** A SQL function that returns its value, but makes tasks misbehave. Each leaves a file to show that it did. */
public final class Trouble implements UDF2<String, Long, Long> {
    private static final long serialVersionUID = 1;
    private static final int GOOD_ROWS = 10;

    private int rows;

    @Override
    public Long call(String kind, Long value) throws Exception {
        TaskContext task = TaskContext.get();
        if (kind.equals("occupy")) {
            Path mark = mark(kind + "-" + task.partitionId());
            while (Files.exists(mark)) {
                Thread.sleep(50);
            }
        } else if (task.partitionId() == 0 && task.attemptNumber() == 0 && ++rows > GOOD_ROWS) {
            mark(kind);
            if (kind.startsWith("fail")) {
                throw new IllegalStateException("failing midway, as asked");
            }
            Thread.sleep(Long.MAX_VALUE); // until a speculative attempt wins
        }
        return value;
    }

    private static Path mark(String name) throws Exception {
        return Files.write(Paths.get(System.getenv("SPARK_HOME"), name), new byte[0]);
    }
}
