package tributary;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;
import static tributary.Ranks.assertSays;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.Test;
import tributary.Ranks.Background;

public class CombineTest {
    @Test
    public void eachKeyComesOnceAndTheSwitchMerges() throws Exception {
        Map<String, List<Number>> expected = new ConcurrentHashMap<>();
        Map<String, List<Number>> received = new ConcurrentHashMap<>();
        AtomicLong merged = new AtomicLong();
        Ranks.run(3, (client, group) -> {
            Combine combine = client.openCombine(group,
                    new CombineOptions(Field.SUM, Field.COUNT, Field.MAX_F64).receivers(2));
            RecordBatch batch = combine.newBatch();
            Random random = new Random(combine.rank());
            for (int i = 0; i < 20_000; i++) {
                String key = i == 0 ? "" : "é\0\uD83C\uDF0A" + random.nextInt(3000);
                long amount = random.nextInt();
                double level = random.nextDouble();
                expected.merge(key, Arrays.asList(amount, 1L, level), (a, b) -> Arrays.asList(
                        a.get(0).longValue() + amount, a.get(1).longValue() + 1,
                        Math.max(a.get(2).doubleValue(), level)));
                batch.add(key, amount, 0, Double.doubleToRawLongBits(level));
                if (batch.isFull()) {
                    combine.send(batch);
                }
            }
            combine.send(batch);
            combine.finish();
            while (combine.rank() < 2 && combine.receive(batch)) {
                for (int i = 0; i < batch.size(); i++) {
                    assertEquals(combine.rank(), combine.receiverOf(batch.key(i)));
                    assertNull(received.put(batch.keyText(i),
                            Arrays.asList(batch.getLong(i, 0), batch.getLong(i, 1), batch.getDouble(i, 2))));
                }
            }
            assertEquals(20_000, combine.info().recordsSent);
            merged.addAndGet(combine.info().recordsMerged);
        });
        assertEquals(expected, received);
        assertTrue("merged " + merged, merged.get() > 10_000);
    }

    @Test
    public void theLongestKeyWithNoFields() throws Exception {
        byte[] key = new byte[RecordBatch.KEY_MAX + 1];
        new Random(1).nextBytes(key);
        Ranks.run(1, (client, group) -> {
            Combine combine = client.openCombine(group, new CombineOptions());
            RecordBatch batch = combine.newBatch();
            assertSays("65535", assertThrows(IllegalArgumentException.class, () -> batch.add(key, 0, key.length)));
            assertThrows(IllegalArgumentException.class, () -> batch.add("key", 1));
            assertThrows(IllegalArgumentException.class, () -> combine.send(new RecordBatch(1)));
            batch.add(key, 1, RecordBatch.KEY_MAX);
            batch.add(key, 1, RecordBatch.KEY_MAX);
            assertThrows(IllegalStateException.class, () -> batch.add("more"));
            assertThrows(IllegalArgumentException.class, () -> combine.send(batch, 1));
            combine.send(batch, 0);
            combine.finish();
            assertTrue(combine.receive(batch));
            assertEquals(1, batch.size());
            assertArrayEquals(Arrays.copyOfRange(key, 1, key.length), batch.key(0));
            assertFalse(combine.receive(batch));
        });
    }

    @Test
    public void anOverflowIsAnError() throws Exception {
        assertThrows(TribException.Overflow.class, () -> {
            try (Client client = Client.connect()) {
                Combine combine = client.openCombine(Ranks.rank(Ranks.unique(), 0, 1), new CombineOptions(Field.SUM));
                RecordBatch batch = combine.newBatch();
                batch.add("key", Long.MAX_VALUE);
                batch.add("key", 1);
                combine.send(batch);
                combine.finish();
                combine.receive(batch);
            }
        });
    }

    @Test
    public void abortEndsAReceive() throws Exception {
        Ranks.run(1, (client, group) -> {
            Combine combine = client.openCombine(group, new CombineOptions(Field.SUM).partial(true));
            Background<Boolean> waiting = new Background<>(() -> combine.receive(combine.newBatch()));
            waiting.inside("combineReceive");
            combine.abort();
            assertThrows(TribException.class, waiting::result);
            assertThrows(TribException.class, combine::close);
        });
    }
}
