package tributary;

import java.util.Objects;

/**
 * One rank of a stream in which switches merge records with equal keys. One thread may send while another
 * receives. Closing waits until every receiver has what this rank sent; before {@link #finish}, or before a
 * receiver has all its records, it makes the combine fail on all ranks.
 */
public final class Combine extends Handle {
    /** As a receiver: the one that {@link #receiverOf} names. */
    public static final int BY_HASH = -1;

    /** The counters of trib_combine_info. */
    public static final class Info {
        public final long recordsSent;
        public final long bytesSent;
        public final long recordsReceived;
        public final long bytesReceived;
        /** Of those sent to this rank, how many the switches merged away. Known at the end. */
        public final long recordsMerged;
        public final long bytesSpilled;
        /** Longer keys pass through the switches unmerged. */
        public final int mergedKeyMax;

        private Info(long[] numbers) {
            recordsSent = numbers[0];
            bytesSent = numbers[1];
            recordsReceived = numbers[2];
            bytesReceived = numbers[3];
            recordsMerged = numbers[4];
            bytesSpilled = numbers[5];
            mergedKeyMax = (int) numbers[6];
        }
    }

    private final int fields;
    private final int rank;
    private final int size;

    /** Held while C copies received records, which the next receive would free. */
    private final Object receiving = new Object();

    Combine(Client client, long pointer, int fields) {
        super("combine", client, pointer);
        this.fields = fields;
        rank = Native.combineRank(pointer);
        size = Native.combineSize(pointer);
    }

    public int rank() {
        return rank;
    }

    public int size() {
        return size;
    }

    public RecordBatch newBatch() {
        return new RecordBatch(fields);
    }

    /** Sends the records and empties the batch. All ranks must send equal keys to the same receiver. */
    public void send(RecordBatch batch, int receiver) throws TribException {
        check(batch);
        run(combine -> Native.combineSend(combine, batch, receiver));
        batch.clear();
    }

    public void send(RecordBatch batch) throws TribException {
        send(batch, BY_HASH);
    }

    /** Says that this rank has no more to send. Every rank must, also one that sent nothing. */
    public void finish() throws TribException {
        run(Native::combineFinish);
    }

    /** Replaces the batch's records with the next ones. False at the end, once all counts are checked. */
    public boolean receive(RecordBatch batch) throws TribException {
        check(batch);
        batch.clear();
        synchronized (receiving) {
            run(combine -> Native.combineReceive(combine, batch));
        }
        return batch.size > 0;
    }

    /** Makes the combine fail on all ranks, and ends calls that wait. It must still be closed. */
    public void abort() throws TribException {
        peek(combine -> {
            Native.combineAbort(combine);
            return null;
        });
    }

    public int receiverOf(byte[] key) throws TribException {
        Objects.requireNonNull(key, "the key");
        return peek(combine -> Native.combineReceiverOf(combine, key));
    }

    public Info info() throws TribException {
        return new Info(peek(Native::combineInfo));
    }

    @Override
    boolean closeWaitsForRanks() {
        return true;
    }

    @Override
    void free(long combine) throws TribException {
        Native.combineClose(combine);
    }

    private void check(RecordBatch batch) {
        if (batch.fields != fields) {
            throw new IllegalArgumentException("the batch has " + batch.fields + " fields, the combine " + fields);
        }
    }
}
