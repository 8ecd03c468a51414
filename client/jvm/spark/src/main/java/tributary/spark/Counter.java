package tributary.spark;

/** What reducers count. Each is a counter in the driver's metrics, and an accumulator of the reading stage. */
enum Counter {
    READS_MERGED("readsMerged"),
    READS_DECLINED("readsDeclined"),
    READS_DISCARDED("readsDiscarded"),
    RECORDS_MERGED("recordsMerged"),
    RECORDS_RECEIVED("recordsReceived"),
    BYTES_RECEIVED("bytesReceived");

    final String metric;

    Counter(String metric) {
        this.metric = metric;
    }
}
