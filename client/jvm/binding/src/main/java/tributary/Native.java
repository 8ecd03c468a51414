package tributary;

/** The functions in client/jvm/native. They trust their pointers, so only a {@link Handle} may supply one. */
final class Native {
    private Native() {}

    static native long connect(byte[] address, byte[] tenant, int timeoutMs) throws TribException;

    static native void disconnect(long client) throws TribException;

    static native long combineOpen(long client, byte[] name, byte[] job, int[] group, int[] fields, int receivers,
            boolean partial, long memory, byte[] spillFolder) throws TribException;

    static native void combineSend(long combine, byte[] keys, int[] offsets, long[] values, int count, int fields,
            int receiver) throws TribException;

    static native void combineFinish(long combine) throws TribException;

    static native void combineReceive(long combine, RecordBatch batch, int fields) throws TribException;

    static native void combineAbort(long combine) throws TribException;

    static native void combineClose(long combine) throws TribException;

    static native int combineRank(long combine);

    static native int combineSize(long combine);

    static native int combineReceiverOf(long combine, byte[] key);

    static native long[] combineInfo(long combine) throws TribException;
}
