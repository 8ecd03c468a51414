package tributary.hadoop;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.Closeable;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.SecureRandom;
import javax.crypto.SecretKey;
import org.apache.hadoop.mapreduce.security.token.JobTokenSecretManager;

/**
 * The TCP connection on which a reducer asks a NodeManager to send. Records do not travel on it.
 *
 * <pre>
 * NodeManager: the version, then "" and a nonce, or the reason why it is busy
 * reducer:     the job, a request, and the hash of nonce and request under the job's shuffle secret
 * NodeManager: a verdict
 * reducer:     GO, once every NodeManager has agreed
 * NodeManager: a verdict, once it has sent all
 * </pre>
 *
 * A verdict is "" or the reason for a failure. A "" is followed by the hash of the previous hash, so that each
 * side proves the secret, as in the stock shuffle.
 */
final class SignedChannel implements Closeable {
    /** Finds the shuffle secret of a job that runs here. */
    interface Secrets {
        SecretKey of(String job) throws IOException;
    }

    private static final int VERSION = 0x54524201;
    private static final int GO = 1;
    private static final int NONCE_BYTES = 16;
    private static final int REQUEST_MAX = 1 << 20;
    private static final int HASH_MAX = 64;
    private static final int REASON_MAX = 2000;
    private static final SecureRandom RANDOM = new SecureRandom();

    private final Socket socket;
    private final DataInputStream in;
    private final DataOutputStream out;
    private SecretKey secret;
    private byte[] lastHash;
    private String job;

    SignedChannel(Socket socket, int timeoutMs) throws IOException {
        this.socket = socket;
        socket.setSoTimeout(timeoutMs);
        socket.setTcpNoDelay(true);
        in = new DataInputStream(new BufferedInputStream(socket.getInputStream()));
        out = new DataOutputStream(new BufferedOutputStream(socket.getOutputStream()));
    }

    /** Closes the socket. So little is written that it cannot block. */
    static void refuse(Socket socket, String reason) {
        try (Socket owned = socket) {
            SignedChannel channel = new SignedChannel(owned, 0);
            channel.out.writeInt(VERSION);
            channel.writeFailure(reason);
        } catch (IOException e) {
            // The reducer has gone, and needs no reason.
        }
    }

    void writeRequest(String jobId, SecretKey jobSecret, byte[] request) throws IOException {
        if (in.readInt() != VERSION) {
            throw new IOException("this port is not served by the same version of TributaryShuffleHandler");
        }
        readFailure();
        secret = jobSecret;
        lastHash = readBytes(NONCE_BYTES);
        out.writeUTF(jobId);
        writeBytes(request);
        writeBytes(nextHash(request));
        out.flush();
    }

    /** Returns only what was signed by the secret of {@link #job}. */
    byte[] readRequest(Secrets secrets) throws IOException {
        lastHash = new byte[NONCE_BYTES];
        RANDOM.nextBytes(lastHash);
        out.writeInt(VERSION);
        out.writeUTF("");
        writeBytes(lastHash);
        out.flush();

        job = in.readUTF();
        byte[] request = readBytes(REQUEST_MAX);
        byte[] hash = readBytes(HASH_MAX);
        secret = secrets.of(job);
        verify(hash, request);
        return request;
    }

    String job() {
        return job;
    }

    void writeSuccess() throws IOException {
        out.writeUTF("");
        writeBytes(nextHash(new byte[0]));
        out.flush();
    }

    void writeFailure(String reason) throws IOException {
        out.writeUTF(reason.substring(0, Math.min(reason.length(), REASON_MAX)));
        out.flush();
    }

    /** Throws the NodeManager's reason. */
    void readVerdict() throws IOException {
        readFailure();
        verify(readBytes(HASH_MAX), new byte[0]);
    }

    private void readFailure() throws IOException {
        String reason = in.readUTF();
        if (!reason.isEmpty()) {
            throw new IOException(reason);
        }
    }

    void setTimeout(int timeoutMs) throws IOException {
        socket.setSoTimeout(timeoutMs);
    }

    void writeGo() throws IOException {
        out.write(GO);
        out.flush();
    }

    /** False if the reducer has hung up instead. */
    boolean readGo() throws IOException {
        return in.read() == GO;
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }

    private byte[] nextHash(byte[] message) {
        byte[] signed = ByteBuffer.allocate(lastHash.length + message.length).put(lastHash).put(message).array();
        lastHash = JobTokenSecretManager.computeHash(signed, secret);
        return lastHash;
    }

    private void verify(byte[] hash, byte[] message) throws IOException {
        if (!MessageDigest.isEqual(hash, nextHash(message))) {
            throw new IOException("the message is not signed with the job's token");
        }
    }

    private void writeBytes(byte[] bytes) throws IOException {
        out.writeInt(bytes.length);
        out.write(bytes);
    }

    private byte[] readBytes(int most) throws IOException {
        int size = in.readInt();
        if (size < 0 || size > most) {
            throw new IOException("a message of " + size + " bytes, where the limit is " + most);
        }
        byte[] bytes = new byte[size];
        in.readFully(bytes);
        return bytes;
    }
}
