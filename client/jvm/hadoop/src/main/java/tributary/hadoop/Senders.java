package tributary.hadoop;

import java.io.Closeable;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import javax.crypto.SecretKey;
import org.apache.hadoop.io.IOUtils;

/** In a reducer: its connections to the NodeManagers that send. Closing before {@link #start} calls them off. */
final class Senders implements Closeable {
    private static final int EXPLAIN_MS = 500;

    private interface Step {
        void on(SignedChannel channel) throws IOException;
    }

    private final Settings settings;
    private final List<Socket> sockets = new ArrayList<>();
    private final Map<String, SignedChannel> channels = new LinkedHashMap<>();

    Senders(Settings settings) {
        this.settings = settings;
    }

    void ask(String host, String job, SecretKey secret, SendRequest request) throws IOException {
        Socket socket = new Socket();
        sockets.add(socket);
        try {
            socket.connect(new InetSocketAddress(host, settings.port), settings.joinTimeoutMs());
            SignedChannel channel = new SignedChannel(socket, settings.joinTimeoutMs());
            channels.put(host, channel);
            channel.writeRequest(job, secret, request.encode());
        } catch (IOException e) {
            throw blame(host, e);
        }
    }

    /** Lets them join the stream, if all have agreed to. */
    void start() throws IOException {
        onEach(SignedChannel::readVerdict);
        onEach(SignedChannel::writeGo);
    }

    /** A stream's failure names only a rank, so this adds what the NodeManagers say soon after. */
    IOException explain(IOException failure) {
        StringBuilder reasons = new StringBuilder(Failures.describe(failure));
        long deadline = System.nanoTime() / 1_000_000 + EXPLAIN_MS;
        channels.forEach((host, channel) -> {
            try {
                channel.setTimeout((int) Math.max(1, deadline - System.nanoTime() / 1_000_000));
                channel.readVerdict();
            } catch (SocketTimeoutException e) {
                // It has not noticed yet, so it was not the cause.
            } catch (IOException e) {
                reasons.append("; ").append(blame(host, e).getMessage());
            }
        });
        return new IOException(reasons.toString(), failure);
    }

    @Override
    public void close() {
        sockets.forEach(IOUtils::closeSocket);
    }

    private void onEach(Step step) throws IOException {
        for (Map.Entry<String, SignedChannel> sender : channels.entrySet()) {
            try {
                step.on(sender.getValue());
            } catch (IOException e) {
                throw blame(sender.getKey(), e);
            }
        }
    }

    private IOException blame(String host, IOException cause) {
        return new IOException("NodeManager " + host + ":" + settings.port + ": " + Failures.describe(cause), cause);
    }
}
