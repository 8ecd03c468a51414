package tributary.spark;

import java.util.Map;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.SparkPlugin;

/** For spark.plugins. It works together with {@link TributaryShuffleManager}. */
public final class TributaryPlugin implements SparkPlugin {
    /** The plugin's metrics by name, for a program on the driver that has no metrics sink. */
    public static Map<String, Long> metrics() {
        Coordinator coordinator = Coordinator.current;
        if (coordinator == null) {
            throw new IllegalStateException("no plugin runs here: name it in spark.plugins, and ask the driver");
        }
        return coordinator.metrics();
    }

    @Override
    public DriverPlugin driverPlugin() {
        return new Coordinator();
    }

    @Override
    public ExecutorPlugin executorPlugin() {
        return new Agent();
    }
}
