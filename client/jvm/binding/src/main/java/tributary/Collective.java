package tributary;

/** The arguments of one collective, for C. {@link Group} has checked that the regions are large enough. */
final class Collective {
    /** The order is that of COLLECTIVES in proto/call.h. */
    enum Kind {
        BARRIER, ALLREDUCE, REDUCE, REDUCE_SCATTER, REDUCE_SCATTERV, BROADCAST, GATHER, GATHERV, SCATTER, SCATTERV,
        ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV
    }

    final int kind;
    final Region input;
    final Region output;
    /** Elements of a reduction, else the bytes of one block. */
    final long count;
    int type;
    int op;
    int root;
    int[] inputSizes;
    int[] outputSizes;

    Collective(Kind kind, Region input, Region output, long count) {
        this.kind = Arguments.code(kind);
        this.input = input;
        this.output = output;
        this.count = count;
    }

    Collective reducing(Type elements, Op operator) {
        type = Arguments.code(elements);
        op = Arguments.code(operator);
        return this;
    }

    Collective reducing(ProgramOp operator) {
        type = Arguments.code(operator.inputType);
        op = operator.code;
        return this;
    }

    Collective root(int rank) {
        root = rank;
        return this;
    }

    Collective sizes(int[] ofInput, int[] ofOutput) {
        inputSizes = ofInput;
        outputSizes = ofOutput;
        return this;
    }
}
