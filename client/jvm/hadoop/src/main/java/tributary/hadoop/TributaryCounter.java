package tributary.hadoop;

/** The job's counters. Their names for people are in TributaryCounter.properties. */
public enum TributaryCounter {
    MERGED_REDUCERS,
    STOCK_REDUCERS,
    RECORDS_MERGED,
    RECORDS_RECEIVED,
    BYTES_RECEIVED
}
