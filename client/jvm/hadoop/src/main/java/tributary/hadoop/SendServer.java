package tributary.hadoop;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import javax.crypto.SecretKey;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tributary.Client;

/** In a NodeManager: sends map output through the switch when a reducer asks, on a thread for each stream. */
final class SendServer implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(TributaryShuffleHandler.class);
    /** A reducer asks only when it has reached the switch itself, so an absence is soon worth checking again. */
    private static final Duration RETRY_AFTER = Duration.ofSeconds(1);

    private static final class Job {
        final ApplicationId application;
        final String user;
        final SecretKey secret;

        Job(ApplicationId application, String user, SecretKey secret) {
            this.application = application;
            this.user = user;
            this.secret = secret;
        }
    }

    private final JobConf conf;
    private final Settings settings;
    private final MapOutputs.Folders folders;
    private final Map<String, Job> jobs = new ConcurrentHashMap<>();
    private final SharedClient connection;
    private final Semaphore streams;
    private final ServerSocket listener = new ServerSocket();

    SendServer(JobConf conf, MapOutputs.Folders folders) throws IOException {
        this.conf = conf;
        this.folders = folders;
        settings = new Settings(conf);
        connection = new SharedClient(settings.client, RETRY_AFTER);
        streams = new Semaphore(settings.maxStreams);
        try {
            listener.setReuseAddress(true);
            listener.bind(new InetSocketAddress(settings.port), settings.maxStreams);
        } catch (IOException e) {
            listener.close();
            throw new IOException("cannot listen on tributary.shuffle.port " + settings.port + ": " + e, e);
        }
        start("Tributary listener", this::listen);
        LOG.info("Tributary listens for reducers on port {}", settings.port);
    }

    void add(ApplicationId application, String user, SecretKey secret) {
        jobs.put(MapOutputs.jobOf(application), new Job(application, user, secret));
    }

    void remove(ApplicationId application) {
        jobs.remove(MapOutputs.jobOf(application));
    }

    @Override
    public void close() {
        IOUtils.closeStream(listener);
        connection.close();
    }

    private static void start(String name, Runnable work) {
        Thread thread = new Thread(work, name);
        thread.setDaemon(true);
        thread.start();
    }

    private void listen() {
        while (!listener.isClosed()) {
            try {
                admit(listener.accept());
            } catch (IOException e) {
                if (!listener.isClosed()) {
                    LOG.warn("Tributary cannot accept a reducer: {}", e.toString());
                    LockSupport.parkNanos(TimeUnit.SECONDS.toNanos(1));
                }
            }
        }
    }

    private void admit(Socket socket) {
        if (!streams.tryAcquire()) {
            String reason = "it serves " + settings.maxStreams + " streams already (tributary.shuffle.max.streams)";
            LOG.warn("Tributary refuses {}: {}", socket.getRemoteSocketAddress(), reason);
            SignedChannel.refuse(socket, reason);
            return;
        }
        Runnable sender = () -> {
            try (Socket owned = socket) {
                answer(new SignedChannel(owned, settings.joinTimeoutMs()));
            } catch (IOException e) {
                LOG.debug("Tributary lost a reducer", e);
            } finally {
                streams.release();
            }
        };
        try {
            start("Tributary sender for " + socket.getRemoteSocketAddress(), sender);
        } catch (OutOfMemoryError e) {
            streams.release();
            SignedChannel.refuse(socket, "it cannot start another thread");
        }
    }

    /** Nothing may escape, since YARN ends the whole NodeManager when a thread dies of an Error. */
    private void answer(SignedChannel channel) throws IOException {
        try {
            serve(channel);
        } catch (IOException | RuntimeException | LinkageError | InternalError | OutOfMemoryError e) {
            String reason = Failures.describe(e);
            LOG.warn("{} sends nothing more: {}", Thread.currentThread().getName(), reason);
            channel.writeFailure(reason);
        }
    }

    private void serve(SignedChannel channel) throws IOException {
        SendRequest request = SendRequest.decode(channel.readRequest(name -> find(name).secret));
        Job job = find(channel.job());
        MapOutputs outputs = new MapOutputs(conf, folders, job.application, job.user, request);
        Client client = connection.get();
        channel.writeSuccess();
        if (channel.readGo()) {
            SendRequest.stream(request.stream, request.senders, settings.joinTimeout)
                    .send(client, request.sender, outputs);
            channel.writeSuccess();
        }
    }

    private Job find(String name) throws IOException {
        Job job = jobs.get(name);
        if (job == null) {
            throw new IOException("it has no token of this job");
        }
        return job;
    }
}
