package tributary;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static tributary.Ranks.assertSays;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.stream.LongStream;
import org.junit.Test;

public class CollectiveTest {
    /** Rank 0 gets direct buffers and the others heap slices. None starts at its memory's start. */
    private static ByteBuffer buffer(Group group, int size) {
        ByteBuffer whole = group.rank() == 0 ? ByteBuffer.allocateDirect(size + 9) : ByteBuffer.allocate(size + 9);
        whole.position(2);
        ByteBuffer part = whole.slice().order(ByteOrder.nativeOrder());
        part.position(3).limit(3 + size);
        return part;
    }

    private static ByteBuffer text(Group group, String text) {
        ByteBuffer buffer = buffer(group, text.length());
        buffer.duplicate().put(text.getBytes(StandardCharsets.US_ASCII));
        return buffer;
    }

    private static String text(ByteBuffer buffer) {
        return StandardCharsets.US_ASCII.decode(buffer.duplicate()).toString();
    }

    private static ByteBuffer ints(Group group, int... values) {
        ByteBuffer buffer = buffer(group, 4 * values.length);
        buffer.asIntBuffer().put(values);
        return buffer;
    }

    @SafeVarargs
    private static <T> T mine(Group group, T... each) {
        return each[group.rank()];
    }

    @Test
    public void reductions() throws Exception {
        Ranks.run(3, (client, options) -> {
            Group group = client.join(options);
            int rank = group.rank();
            long[] longs = LongStream.range(0, 100_000).map(i -> i << 20 | rank).toArray();
            group.allreduce(longs, Op.SUM);
            assertArrayEquals(LongStream.range(0, 100_000).map(i -> 3 * (i << 20) + 3).toArray(), longs);
            int[] ints = {rank + 2, -1};
            group.allreduce(ints, Op.PROD);
            assertArrayEquals(new int[] {24, -1}, ints);
            double[] doubles = {rank + 0.5};
            group.allreduce(doubles, Op.MAX);
            assertArrayEquals(new double[] {2.5}, doubles, 0);
            float[] floats = {rank * 3};
            group.allreduce(floats, Op.AVG);
            assertArrayEquals(new float[] {3}, floats, 0);
            group.allreduce(new int[0], Op.SUM);
            group.barrier();

            ByteBuffer pair = ints(group, rank == 1 ? -5 : 7, rank);
            group.allreduce(pair, pair, Type.I32, Op.MINLOC);
            assertEquals(ints(group, -5, 1), pair);
            ByteBuffer output = rank == 1 ? buffer(group, 4) : null;
            group.reduce(ints(group, 1 << rank), output, Type.U32, Op.BOR, 1);
            assertEquals(rank == 1 ? ints(group, 7) : null, output);
            output = buffer(group, 4);
            group.reduceScatter(ints(group, 1, 2, 3), output, Type.I32, Op.SUM);
            assertEquals(ints(group, 3 * rank + 3), output);
            output = buffer(group, mine(group, 8, 0, 4));
            group.reduceScatter(ints(group, 1, 2, 3), output, new int[] {2, 0, 1}, Type.I32, Op.SUM);
            assertEquals(mine(group, ints(group, 3, 6), ints(group), ints(group, 9)), output);
        });
    }

    @Test
    public void moves() throws Exception {
        Ranks.run(3, (client, options) -> {
            Group group = client.join(options);
            boolean root = group.rank() == 2;
            ByteBuffer out = root ? text(group, "hello").asReadOnlyBuffer() : buffer(group, 5);
            group.broadcast(out, 2);
            assertEquals("hello", text(out));

            String even = mine(group, "ab", "cd", "ef");
            group.gather(text(group, even), out = root ? buffer(group, 6) : null, 2);
            assertEquals(root ? text(group, "abcdef") : null, out);
            group.scatter(root ? text(group, "abcdef") : null, out = buffer(group, 2), 2);
            assertEquals(even, text(out));
            group.allgather(text(group, even), out = buffer(group, 6));
            assertEquals("abcdef", text(out));
            group.alltoall(text(group, mine(group, "abc", "def", "ghi")), out = buffer(group, 3));
            assertEquals(mine(group, "adg", "beh", "cfi"), text(out));

            String uneven = mine(group, "abc", "", "d");
            int[] sizes = {3, 0, 1};
            group.gather(text(group, uneven), out = root ? buffer(group, 4) : null, root ? sizes : null, 2);
            assertEquals(root ? text(group, "abcd") : null, out);
            group.scatter(root ? text(group, "abcd") : null, root ? sizes : null,
                    out = buffer(group, uneven.length()), 2);
            assertEquals(uneven, text(out));
            group.allgather(text(group, uneven), out = buffer(group, 4), sizes);
            assertEquals("abcd", text(out));
            int rank = group.rank();
            group.alltoall(text(group, mine(group, "abb", "cdd", "eff")), new int[] {0, 1, 2},
                    out = buffer(group, 3 * rank), new int[] {rank, rank, rank});
            assertEquals(mine(group, "", "ace", "bbddff"), text(out));
        });
    }

    @Test
    public void wrongBuffersAreRefusedAndTheGroupGoesOn() throws Exception {
        Ranks.run(1, (client, options) -> {
            Group group = client.join(options);
            ByteBuffer eight = buffer(group, 8);
            Class<IllegalArgumentException> wrong = IllegalArgumentException.class;
            assertSays("has 4 bytes remaining, but needs 8",
                    assertThrows(wrong, () -> group.allreduce(eight, buffer(group, 4), Type.I32, Op.SUM)));
            assertSays("nativeOrder",
                    assertThrows(wrong, () -> group.allreduce(ByteBuffer.allocate(8), eight, Type.I32, Op.SUM)));
            assertSays("whole number",
                    assertThrows(wrong, () -> group.allreduce(buffer(group, 5), buffer(group, 5), Type.I32, Op.SUM)));
            assertSays("BXOR does not take F64", assertThrows(wrong, () -> group.allreduce(new double[1], Op.BXOR)));
            assertSays("pairs", assertThrows(wrong, () -> group.allreduce(new int[1], Op.MINLOC)));
            assertSays("read-only", assertThrows(wrong, () -> group.allgather(eight, eight.asReadOnlyBuffer())));
            assertSays("the root is 1", assertThrows(wrong, () -> group.broadcast(eight, 1)));
            assertSays("each rank", assertThrows(wrong, () -> group.allgather(eight, eight, new int[0])));
            assertSays("negative", assertThrows(wrong, () -> group.allgather(eight, eight, new int[] {-8})));
            assertThrows(NullPointerException.class, () -> group.gather(eight, null, 0));
            group.barrier();
        });
    }

    @Test
    public void ranksThatDisagreeAreTold() throws Exception {
        Ranks.run(2, (client, options) -> {
            Group group = client.join(options);
            assertSays("rank", assertThrows(TribException.Mismatch.class,
                    () -> group.allreduce(new int[1], mine(group, Op.MIN, Op.MAX))));
            assertThrows(TribException.Mismatch.class, group::close);
        });
    }
}
