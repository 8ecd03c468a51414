package tributary;

/**
 * The functions in client/jvm/native. They trust their pointers, so only a {@link Handle} may supply one, and
 * they read the fields of their other arguments by name.
 */
final class Native {
    private Native() {}

    static native long connect(ClientOptions options) throws TribException;

    static native void disconnect(long client) throws TribException;

    static native long groupJoin(long client, GroupOptions options) throws TribException;

    static native void groupLeave(long group) throws TribException;

    static native int groupRank(long group);

    static native int groupSize(long group);

    static native int elementSize(int type, int op);

    static native int[] opLoad(byte[] source) throws TribException;

    static native void collective(long group, Collective call) throws TribException;

    static native long combineOpen(long client, GroupOptions group, CombineOptions options) throws TribException;

    static native void combineSend(long combine, RecordBatch batch, int receiver) throws TribException;

    static native void combineFinish(long combine) throws TribException;

    static native void combineReceive(long combine, RecordBatch batch) throws TribException;

    static native void combineAbort(long combine) throws TribException;

    static native void combineClose(long combine) throws TribException;

    static native int combineRank(long combine);

    static native int combineSize(long combine);

    static native int combineReceiverOf(long combine, byte[] key) throws TribException;

    static native long[] combineInfo(long combine) throws TribException;

    static native long spaceOpen(long client, byte[] name, int leaseMs, long generation) throws TribException;

    static native void spaceClose(long space) throws TribException;

    static native void acceptLoss(long space) throws TribException;

    static native Space.Info spaceInfo(long space) throws TribException;

    static native long next(long space, byte[] name, long count) throws TribException;

    static native long advance(long space, byte[] name, long used) throws TribException;

    static native long publish(long space, byte[] topic, byte[] data) throws TribException;

    static native long subscribe(long space, byte[] topic, long from) throws TribException;

    static native void unsubscribe(long subscription) throws TribException;

    static native Subscription.Message receive(long subscription, int timeoutMs) throws TribException;

    static native long lockAcquire(long space, byte[] name, int mode, int timeoutMs) throws TribException;

    static native void lockRelease(long lock) throws TribException;

    static native long lockToken(long lock);

    static native long lockCheck(long lock) throws TribException;

    static native boolean lockWatch(long lock, int timeoutMs) throws TribException;

    static native Atomic.Result atomic(long space, Atomic request) throws TribException;

    static native byte[][] list(long space, byte[] prefix) throws TribException;

    static native Space.CallResult call(long space, byte[] program, byte[] key, byte[] request) throws TribException;
}
