package tributary;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import tributary.Collective.Kind;

/**
 * One rank of a group. All ranks make the same calls in the same order.
 *
 * <p>A call uses exactly the remaining bytes of each buffer, and moves no position. A buffer with a block for
 * every rank holds them one after another. What only the root uses may be null on other ranks.
 */
public final class Group extends Handle {
    private final int rank;
    private final int size;

    Group(Client client, long pointer) {
        super("group", client, pointer);
        rank = Native.groupRank(pointer);
        size = Native.groupSize(pointer);
    }

    public int rank() {
        return rank;
    }

    public int size() {
        return size;
    }

    public void barrier() throws TribException {
        start(new Collective(Kind.BARRIER, Region.NONE, Region.NONE, 0));
    }

    /** In place, as are the next three. */
    public void allreduce(int[] values, Op op) throws TribException {
        allreduce(values, values.length, Type.I32, op);
    }

    public void allreduce(long[] values, Op op) throws TribException {
        allreduce(values, values.length, Type.I64, op);
    }

    public void allreduce(float[] values, Op op) throws TribException {
        allreduce(values, values.length, Type.F32, op);
    }

    public void allreduce(double[] values, Op op) throws TribException {
        allreduce(values, values.length, Type.F64, op);
    }

    private void allreduce(Object array, long count, Type type, Op op) throws TribException {
        Arguments.require(op != Op.MINLOC && op != Op.MAXLOC, "MINLOC and MAXLOC take pairs, in a ByteBuffer");
        Region values = Region.of(array, count * elementSize(type, op));
        start(new Collective(Kind.ALLREDUCE, values, values, count).reducing(type, op));
    }

    /** The buffers of a reduction must have ByteOrder.nativeOrder(), and may be the same. */
    public void allreduce(ByteBuffer input, ByteBuffer output, Type type, Op op) throws TribException {
        Region in = Region.input(numbers(input, type, op));
        Region out = Region.output(numbers(output, type, op)).holding(in.size, "output");
        start(new Collective(Kind.ALLREDUCE, in, out, count(in, type, op)).reducing(type, op));
    }

    public void reduce(ByteBuffer input, ByteBuffer output, Type type, Op op, int root) throws TribException {
        Region in = Region.input(numbers(input, type, op));
        Region out = isRoot(root) ? Region.output(numbers(output, type, op)).holding(in.size, "output") : Region.NONE;
        start(new Collective(Kind.REDUCE, in, out, count(in, type, op)).reducing(type, op).root(root));
    }

    public void reduceScatter(ByteBuffer input, ByteBuffer output, Type type, Op op) throws TribException {
        Region out = Region.output(numbers(output, type, op));
        Region in = Region.input(numbers(input, type, op)).holding(out.size * size, "input");
        start(new Collective(Kind.REDUCE_SCATTER, in, out, count(out, type, op)).reducing(type, op));
    }

    /** Rank r gets counts[r] elements. */
    public void reduceScatter(ByteBuffer input, ByteBuffer output, int[] counts, Type type, Op op)
            throws TribException {
        int[] each = perRank(counts);
        long element = elementSize(type, op);
        Region in = Region.input(numbers(input, type, op)).holding(sum(each) * element, "input");
        Region out = Region.output(numbers(output, type, op)).holding(each[rank] * element, "output");
        start(new Collective(Kind.REDUCE_SCATTERV, in, out, 0).reducing(type, op).sizes(each, null));
    }

    /** In place. The group must have been joined with a program's operator, here and in the next four. */
    public void allreduce(double[] values, ProgramOp op) throws TribException {
        Arguments.require(op.inputType == Type.F64 && op.outputType == Type.F64 && op.inputSize == op.outputSize,
                op + " does not turn doubles into as many doubles; use ByteBuffers");
        Region all = Region.of(values, (long) values.length * Double.BYTES);
        start(new Collective(Kind.ALLREDUCE, all, all, count(all, op.inputSize)).reducing(op));
    }

    public void allreduce(ByteBuffer input, ByteBuffer output, ProgramOp op) throws TribException {
        Region in = inputs(input, op);
        long count = count(in, op.inputSize);
        start(new Collective(Kind.ALLREDUCE, in, outputs(output, count, op), count).reducing(op));
    }

    public void reduce(ByteBuffer input, ByteBuffer output, ProgramOp op, int root) throws TribException {
        Region in = inputs(input, op);
        long count = count(in, op.inputSize);
        Region out = isRoot(root) ? outputs(output, count, op) : Region.NONE;
        start(new Collective(Kind.REDUCE, in, out, count).reducing(op).root(root));
    }

    public void reduceScatter(ByteBuffer input, ByteBuffer output, ProgramOp op) throws TribException {
        Region in = inputs(input, op);
        long count = count(in, (long) op.inputSize * size);
        start(new Collective(Kind.REDUCE_SCATTER, in, outputs(output, count, op), count).reducing(op));
    }

    public void reduceScatter(ByteBuffer input, ByteBuffer output, int[] counts, ProgramOp op) throws TribException {
        int[] each = perRank(counts);
        Region in = inputs(input, op).holding(sum(each) * op.inputSize, "input");
        start(new Collective(Kind.REDUCE_SCATTERV, in, outputs(output, each[rank], op), 0).reducing(op).sizes(each, null));
    }

    public void broadcast(ByteBuffer buffer, int root) throws TribException {
        Region in = isRoot(root) ? Region.input(buffer) : Region.NONE;
        Region out = isRoot(root) ? Region.NONE : Region.output(buffer);
        start(new Collective(Kind.BROADCAST, in, out, in.size + out.size).root(root));
    }

    public void gather(ByteBuffer input, ByteBuffer output, int root) throws TribException {
        Region in = Region.input(input);
        Region out = isRoot(root) ? Region.output(output).holding(in.size * size, "output") : Region.NONE;
        start(new Collective(Kind.GATHER, in, out, in.size).root(root));
    }

    /** Rank r gives sizes[r] bytes. Only the root needs the sizes. */
    public void gather(ByteBuffer input, ByteBuffer output, int[] sizes, int root) throws TribException {
        Region in = Region.input(input);
        int[] each = isRoot(root) ? perRank(sizes) : null;
        Region out = Region.NONE;
        if (each != null) {
            in.holding(each[rank], "input");
            out = Region.output(output).holding(sum(each), "output");
        }
        start(new Collective(Kind.GATHERV, in, out, in.size).root(root).sizes(null, each));
    }

    public void scatter(ByteBuffer input, ByteBuffer output, int root) throws TribException {
        Region out = Region.output(output);
        Region in = isRoot(root) ? Region.input(input).holding(out.size * size, "input") : Region.NONE;
        start(new Collective(Kind.SCATTER, in, out, out.size).root(root));
    }

    /** Rank r gets sizes[r] bytes. Only the root needs the sizes. */
    public void scatter(ByteBuffer input, int[] sizes, ByteBuffer output, int root) throws TribException {
        Region out = Region.output(output);
        int[] each = isRoot(root) ? perRank(sizes) : null;
        Region in = Region.NONE;
        if (each != null) {
            out.holding(each[rank], "output");
            in = Region.input(input).holding(sum(each), "input");
        }
        start(new Collective(Kind.SCATTERV, in, out, out.size).root(root).sizes(each, null));
    }

    public void allgather(ByteBuffer input, ByteBuffer output) throws TribException {
        Region in = Region.input(input);
        start(new Collective(Kind.ALLGATHER, in, Region.output(output).holding(in.size * size, "output"), in.size));
    }

    public void allgather(ByteBuffer input, ByteBuffer output, int[] sizes) throws TribException {
        int[] each = perRank(sizes);
        Region in = Region.input(input).holding(each[rank], "input");
        Region out = Region.output(output).holding(sum(each), "output");
        start(new Collective(Kind.ALLGATHERV, in, out, 0).sizes(null, each));
    }

    public void alltoall(ByteBuffer input, ByteBuffer output) throws TribException {
        Region in = Region.input(input);
        Arguments.require(in.size % size == 0, "the input does not divide into a block for each rank");
        start(new Collective(Kind.ALLTOALL, in, Region.output(output).holding(in.size, "output"), in.size / size));
    }

    /** Sends inputSizes[r] bytes to rank r, and gets outputSizes[r] from it. */
    public void alltoall(ByteBuffer input, int[] inputSizes, ByteBuffer output, int[] outputSizes)
            throws TribException {
        int[] to = perRank(inputSizes);
        int[] from = perRank(outputSizes);
        Region in = Region.input(input).holding(sum(to), "input");
        Region out = Region.output(output).holding(sum(from), "output");
        start(new Collective(Kind.ALLTOALLV, in, out, 0).sizes(to, from));
    }

    @Override
    boolean closeWaitsForRanks() {
        return true;
    }

    @Override
    void free(long group) throws TribException {
        Native.groupLeave(group);
    }

    private void start(Collective call) throws TribException {
        run(group -> Native.collective(group, call));
    }

    private boolean isRoot(int root) {
        if (root < 0 || root >= size) {
            throw new IllegalArgumentException("the root is " + root + ", but ranks go from 0 to " + (size - 1));
        }
        return root == rank;
    }

    /** A copy, so that what was checked is what C gets. */
    private int[] perRank(int[] sizes) {
        int[] copy = sizes.clone();
        Arguments.require(copy.length == size, "there must be one size for each rank");
        Arguments.require(Arrays.stream(copy).allMatch(each -> each >= 0), "a size must not be negative");
        return copy;
    }

    private static long sum(int[] sizes) {
        return Arrays.stream(sizes).asLongStream().sum();
    }

    /** Java's buffers start out big-endian, and would reduce to nonsense without a word. */
    private static ByteBuffer numbers(ByteBuffer buffer, Type type, Op op) {
        return numbers(buffer, elementSize(type, op));
    }

    private static ByteBuffer numbers(ByteBuffer buffer, long element) {
        Arguments.require(buffer.order() == ByteOrder.nativeOrder() || element == 1,
                "a buffer of numbers needs order(ByteOrder.nativeOrder()) before they are put in");
        return buffer;
    }

    private static Region inputs(ByteBuffer buffer, ProgramOp op) {
        return Region.input(numbers(buffer, op.inputSize));
    }

    private static Region outputs(ByteBuffer buffer, long count, ProgramOp op) {
        return Region.output(numbers(buffer, op.outputSize)).holding(count * op.outputSize, "output");
    }

    private static long count(Region region, Type type, Op op) {
        return count(region, elementSize(type, op));
    }

    private static long count(Region region, long element) {
        if (region.size % element != 0) {
            throw new IllegalArgumentException(region.size + " bytes are no whole number of elements of " + element);
        }
        return region.size / element;
    }

    private static long elementSize(Type type, Op op) {
        int bytes = Native.elementSize(Arguments.code(type), Arguments.code(op));
        if (bytes == 0) {
            throw new IllegalArgumentException(op + " does not take " + type);
        }
        return bytes;
    }
}
