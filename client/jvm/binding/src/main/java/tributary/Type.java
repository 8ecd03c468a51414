package tributary;

/** The elements of a reduction. The order is that of trib_type. */
public enum Type {
    I32, I64, F32, F64, I8, I16, U8, U16, U32, U64, F16, BF16,
    /** A float in memory that travels in 16 bits. */
    F32_AS_F16,
    F32_AS_BF16
}
