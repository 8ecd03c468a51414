package tributary;

/** The operator of a reduction. The order is that of trib_op. */
public enum Op {
    SUM, MIN, MAX, PROD,
    /** An element is a value and a 32-bit index, padded as in C. */
    MINLOC,
    MAXLOC,
    /** These six take integers only. */
    LAND, LOR, LXOR, BAND, BOR, BXOR,
    /** Floats only. */
    AVG
}
