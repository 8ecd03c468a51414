package tributary;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static tributary.Ranks.assertSays;

import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.Semaphore;
import org.junit.Test;
import tributary.Ranks.Background;
import tributary.shuffle.MergeStream;

public class MergeStreamTest {
    private static final Duration TIMEOUT = Duration.ofSeconds(3);
    /** More than the buffers between a sender and a receiver hold, since keys this long are not merged. */
    private static final int RECORDS = 10_000;
    private static final byte[] KEY = new byte[1000];

    private static MergeStream newStream() {
        return new MergeStream(MergeStream.newName("test"), 1, TIMEOUT, Field.SUM);
    }

    /** The sender that is held back starts to wait first, so it has waited longer when the other is given up. */
    @Test(timeout = 120_000)
    public void aStalledSourceFailsItsStreamButASlowReceiverDoesNot() throws Exception {
        MergeStream heldBack = newStream();
        try (Client client = Client.connect()) {
            Background<Combine.Info> sender = new Background<>(() -> heldBack.send(client, 0, sink -> {
                for (int i = 0; i < RECORDS; i++) {
                    sink.add(KEY, 0, KEY.length, new long[] {1});
                }
            }));
            try (Combine slow = heldBack.openReceiver(client, heldBack.options().partial(true))) {
                sender.inside("combineSend");
                stall(client);
                assertFalse(sender.task.isDone());
                int received = 0;
                for (RecordBatch batch = slow.newBatch(); slow.receive(batch);) {
                    received += batch.size();
                }
                assertEquals(RECORDS, received);
            }
            assertEquals(RECORDS, sender.result().recordsSent);
        }
    }

    private static void stall(Client client) throws Exception {
        MergeStream stream = newStream();
        Semaphore disk = new Semaphore(0);
        Background<Combine.Info> sender = new Background<>(() -> stream.send(client, 0, sink -> {
            sink.add(KEY, 0, 1, new long[] {1});
            disk.acquireUninterruptibly();
        }));
        try {
            assertSays("rank 1 aborted", assertThrows(TribException.RankLeft.class, () -> {
                try (Combine combine = stream.openReceiver(client, stream.options())) {
                    combine.receive(combine.newBatch());
                }
            }));
        } finally {
            disk.release();
        }
        assertSays("gave no record for 3000 ms", assertThrows(IOException.class, sender::result));
    }
}
