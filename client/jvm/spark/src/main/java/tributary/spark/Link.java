package tributary.spark;

import java.io.IOException;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.rpc.RpcEndpointRef;
import tributary.Client;
import tributary.TribException;

/** An executor's connection to the switch. A thread of its own makes it, so no task waits for an absent switch. */
final class Link implements AutoCloseable {
    private final Settings settings;
    private final PluginContext driver;
    private final RpcEndpointRef endpoint;
    private final Thread thread = new Thread(this::run, "tributary-link");

    private volatile Client client;
    private int round;
    private long pauseMs;

    Link(Settings settings, PluginContext driver, RpcEndpointRef endpoint) {
        this.settings = settings;
        this.driver = driver;
        this.endpoint = endpoint;
        thread.setDaemon(true);
    }

    void start() {
        thread.start();
    }

    Client client() throws IOException {
        Client now = client;
        if (now == null) {
            throw new IOException("executor " + driver.executorID() + " is not connected to the switch");
        }
        return now;
    }

    synchronized void reconnect(int newRound, long pause) {
        if (newRound > round) {
            round = newRound;
            pauseMs = pause;
            notifyAll();
        }
    }

    @Override
    public void close() {
        thread.interrupt();
        disconnect();
    }

    private void run() {
        try {
            for (;;) {
                Messages.Connection attempt = connect();
                reconnect((Integer) driver.ask(attempt), 0);
                long pause = awaitNextAttempt(attempt);
                disconnect();
                Thread.sleep(pause);
            }
        } catch (InterruptedException e) {
            disconnect();
        } catch (Exception e) {
            Coordinator.LOG.warn("This executor stops using the switch, since the driver did not answer", e);
        }
    }

    private Messages.Connection connect() {
        Messages.Connection attempt = new Messages.Connection();
        attempt.executor = driver.executorID();
        attempt.endpoint = endpoint;
        synchronized (this) {
            attempt.round = round;
        }
        try {
            client = Client.connect(settings.client);
        } catch (TribException | IllegalArgumentException | LinkageError e) {
            attempt.problem = e.getMessage()
                    + (settings.encryption == null ? "" : " (encryption is required by " + settings.encryption + ")");
        }
        return attempt;
    }

    /** Returns how long to pause before it. */
    private synchronized long awaitNextAttempt(Messages.Connection last) throws InterruptedException {
        while (last.problem == null && last.round == round) {
            wait();
        }
        return last.problem == null ? pauseMs : settings.timeout.toMillis();
    }

    /** Ends the streams that still use the connection, whose reducers then take Spark's own path. */
    private void disconnect() {
        Client old = client;
        client = null;
        try {
            if (old != null) {
                old.close();
            }
        } catch (TribException e) {
            Coordinator.LOG.debug("The switch did not confirm the end of the connection", e);
        }
    }
}
