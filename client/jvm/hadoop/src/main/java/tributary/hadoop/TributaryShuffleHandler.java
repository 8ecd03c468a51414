package tributary.hadoop;

import java.io.IOException;
import java.nio.ByteBuffer;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.ShuffleHandler;
import org.apache.hadoop.mapreduce.security.token.JobTokenSecretManager;
import org.apache.hadoop.yarn.server.api.ApplicationInitializationContext;
import org.apache.hadoop.yarn.server.api.ApplicationTerminationContext;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The class for yarn.nodemanager.aux-services.mapreduce_shuffle.class: the stock handler, which can also send
 * map output through the switch. It cannot be a service of its own, as only this one is given jobs' tokens.
 */
public final class TributaryShuffleHandler extends ShuffleHandler {
    private static final Logger LOG = LoggerFactory.getLogger(TributaryShuffleHandler.class);

    private volatile SendServer server;

    @Override
    protected void serviceStart() throws Exception {
        super.serviceStart();
        try {
            server = new SendServer(new JobConf(getConfig()),
                    path -> getAuxiliaryLocalPathHandler().getLocalPathForRead(path));
        } catch (IOException | IllegalArgumentException e) {
            LOG.error("This NodeManager serves only the stock shuffle: {}", Failures.describe(e));
        }
    }

    @Override
    protected void serviceStop() throws Exception {
        if (server != null) {
            server.close();
        }
        super.serviceStop();
    }

    @Override
    public void initializeApplication(ApplicationInitializationContext context) {
        ByteBuffer token = context.getApplicationDataForService().duplicate();
        super.initializeApplication(context);
        try {
            if (server != null) {
                server.add(context.getApplicationId(), context.getUser(),
                        JobTokenSecretManager.createSecretKey(deserializeServiceData(token).getPassword()));
            }
        } catch (IOException e) {
            LOG.error("Cannot read the token of {}", context.getApplicationId(), e);
        }
    }

    @Override
    public void stopApplication(ApplicationTerminationContext context) {
        if (server != null) {
            server.remove(context.getApplicationId());
        }
        super.stopApplication(context);
    }
}
