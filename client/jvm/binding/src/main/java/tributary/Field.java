package tributary;

/** One value of a record, and how two of them merge. The order is that of trib_field. */
public enum Field {
    SUM,
    /** How many records; the value that is sent is ignored. */
    COUNT,
    MIN,
    MAX,
    AND,
    OR,
    XOR,
    /** Its rounding depends on the order of arrival. */
    SUM_F64,
    MIN_F64,
    MAX_F64
}
