package tributary;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;
import static tributary.Ranks.assertSays;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.junit.Test;

public class ProgramOpTest {
    /** A row for each rank. A plain sum gives 0 for the first column. */
    private static final double[][] TERMS = {{1e100, 1, 2}, {1, 2, 1e-300}, {-1e100, 3, -2}};
    private static final double[] SUMS = {1, 6, 1e-300};

    private static ByteBuffer doubles(double... values) {
        ByteBuffer buffer = ByteBuffer.allocate(8 * values.length).order(ByteOrder.nativeOrder());
        buffer.asDoubleBuffer().put(values);
        return buffer;
    }

    @Test
    public void exactsumReduces() throws Exception {
        ProgramOp exactsum = ProgramOp.load("exactsum");
        Ranks.run(3, (client, options) -> {
            Group group = client.join(options.operators(exactsum));
            double[] values = TERMS[group.rank()].clone();
            ByteBuffer all = doubles(0, 0, 0);
            ByteBuffer share = doubles(0);
            group.allreduce(doubles(values), all, exactsum);
            assertEquals(doubles(SUMS), all);
            all = doubles(0, 0, 0);
            group.reduce(doubles(values), all, exactsum, 1);
            assertEquals(group.rank() == 1 ? doubles(SUMS) : doubles(0, 0, 0), all);
            group.reduceScatter(doubles(values), share, exactsum);
            assertEquals(doubles(SUMS[group.rank()]), share);
            group.allreduce(values, exactsum);
            assertArrayEquals(SUMS, values, 0);
            assertThrows(IllegalArgumentException.class, () -> group.allreduce(doubles(values), share, exactsum));
        });
    }

    @Test
    public void exactsumCombinesInTheSwitch() throws Exception {
        ProgramOp exactsum = ProgramOp.load("exactsum");
        Ranks.run(3, (client, options) -> {
            Combine combine = client.openCombine(options, new CombineOptions(Field.COUNT).add(exactsum).receivers(1));
            RecordBatch batch = combine.newBatch();
            batch.add("key", 0, Double.doubleToRawLongBits(TERMS[combine.rank()][0]));
            combine.send(batch);
            combine.finish();
            if (combine.rank() == 0) {
                assertTrue(combine.receive(batch));
                assertEquals(3, batch.getLong(0, 0));
                assertEquals(SUMS[0], batch.getDouble(0, 1), 0);
                assertTrue(!combine.receive(batch) && combine.info().recordsMerged == 2);
            }
        });
    }

    @Test
    public void whatTheHostLacksIsNamed() {
        assertSays("operator \"nosuch\"", assertThrows(IllegalArgumentException.class, () -> ProgramOp.load("nosuch")));
    }
}
