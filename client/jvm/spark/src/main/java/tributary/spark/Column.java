package tributary.spark;

import java.io.Serializable;
import java.math.BigDecimal;
import java.math.BigInteger;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.catalyst.expressions.codegen.UnsafeRowWriter;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.BinaryType;
import org.apache.spark.sql.types.BooleanType;
import org.apache.spark.sql.types.ByteType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DateType;
import org.apache.spark.sql.types.DayTimeIntervalType;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.sql.types.FloatType;
import org.apache.spark.sql.types.IntegerType;
import org.apache.spark.sql.types.LongType;
import org.apache.spark.sql.types.NullType;
import org.apache.spark.sql.types.ShortType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.types.TimestampNTZType;
import org.apache.spark.sql.types.TimestampType;
import org.apache.spark.sql.types.YearMonthIntervalType;
import org.apache.spark.unsafe.Platform;
import tributary.Field;

/** How one column of a partial aggregate travels: in the key, or as values that the switch merges. */
final class Column implements Serializable {
    private static final long serialVersionUID = 1;

    /** The least precision that holds whatever two fields of 64 and 32 bits can add up to. */
    private static final int TWO_FIELD_PRECISION = 29;

    /** How an UnsafeRow stores a type. */
    private enum Storage { BYTE, SHORT, INT, LONG, FLOAT, DOUBLE, WIDE_DECIMAL, BYTES }

    private final Storage storage;
    private final int precision;
    private final int scale;
    /** None for a column that travels in the key. */
    final Field[] fields;

    private Column(DataType type, Field... fields) throws Unmergeable {
        storage = storageOf(type);
        precision = type instanceof DecimalType ? ((DecimalType) type).precision() : 0;
        scale = type instanceof DecimalType ? ((DecimalType) type).scale() : 0;
        this.fields = fields;
    }

    /** Only equal bytes merge. That is sound under any collation, and Spark normalises NaN and -0.0 earlier. */
    static Column key(DataType type) throws Unmergeable {
        return new Column(type);
    }

    /** A minimum, maximum or bitwise aggregate. Strings go in the key: the least of equal ones is the same. */
    static Column of(DataType type, Field field) throws Unmergeable {
        return storageOf(type) == Storage.BYTES ? key(type) : new Column(type, field);
    }

    /** Only of types that hold any sum that the switch makes, so that overflow is always Spark's to find. */
    static Column sum(DataType type) throws Unmergeable {
        if (type instanceof LongType || type instanceof DayTimeIntervalType) {
            return new Column(type, Field.SUM);
        }
        if (type instanceof DoubleType) {
            return new Column(type, Field.SUM_F64);
        }
        if (storageOf(type) != Storage.WIDE_DECIMAL) {
            throw new Unmergeable("it has a sum of type " + type.sql());
        }
        boolean twoFields = ((DecimalType) type).precision() >= TWO_FIELD_PRECISION;
        return twoFields ? new Column(type, Field.SUM, Field.SUM) : new Column(type, Field.SUM);
    }

    private static Storage storageOf(DataType type) throws Unmergeable {
        if (type instanceof BooleanType || type instanceof ByteType || type instanceof NullType) {
            return Storage.BYTE;
        } else if (type instanceof ShortType) {
            return Storage.SHORT;
        } else if (type instanceof IntegerType || type instanceof DateType || type instanceof YearMonthIntervalType) {
            return Storage.INT;
        } else if (type instanceof LongType || type instanceof TimestampType || type instanceof TimestampNTZType
                || type instanceof DayTimeIntervalType) {
            return Storage.LONG;
        } else if (type instanceof FloatType) {
            return Storage.FLOAT;
        } else if (type instanceof DoubleType) {
            return Storage.DOUBLE;
        } else if (type instanceof DecimalType) {
            return UnsafeRow.isFixedLength(type) ? Storage.LONG : Storage.WIDE_DECIMAL;
        } else if (type instanceof StringType || type instanceof BinaryType || type instanceof ArrayType
                || type instanceof StructType) {
            return Storage.BYTES;
        }
        throw new Unmergeable("it has a column of type " + type.sql());
    }

    /** Adds column `i`, which is not null, to the entry. Its values start at `field`. */
    void encode(UnsafeRow row, int i, Entry entry, int field) throws Unmergeable {
        if (fields.length == 0 && (storage == Storage.BYTES || storage == Storage.WIDE_DECIMAL)) {
            long place = row.getLong(i);
            int size = (int) place;
            entry.putUnsigned(size);
            int start = entry.extend(size);
            Platform.copyMemory(row.getBaseObject(), row.getBaseOffset() + (place >> 32), entry.key,
                    Platform.BYTE_ARRAY_OFFSET + start, size);
        } else if (fields.length == 0) {
            entry.putSigned(number(row, i));
        } else if (storage == Storage.WIDE_DECIMAL) {
            encodeDecimal(new BigInteger(row.getBinary(i)), entry.values, field);
        } else {
            entry.values[field] = fields[0] == Field.SUM_F64 ? row.getLong(i) : number(row, i);
        }
    }

    void decode(Entry entry, int field, UnsafeRowWriter row, int i) {
        if (storage == Storage.WIDE_DECIMAL) {
            BigDecimal value = new BigDecimal(decodeDecimal(entry, field), scale);
            row.write(i, Decimal.apply(value, precision, scale), precision, scale);
        } else if (storage == Storage.BYTES) {
            int size = (int) entry.getUnsigned();
            row.write(i, entry.key, entry.position, size);
            entry.position += size;
        } else if (fields.length == 0) {
            writeNumber(entry.getSigned(), row, i);
        } else if (fields[0] == Field.SUM_F64) {
            row.write(i, entry.values[field]);
        } else {
            writeNumber(entry.values[field], row, i);
        }
    }

    void writeNull(UnsafeRowWriter row, int i) {
        if (storage == Storage.WIDE_DECIMAL) {
            row.write(i, (Decimal) null, precision, scale); // keeps its 16 bytes, as in Spark's own rows
        } else {
            row.setNullAt(i);
        }
    }

    /** An integer in Spark's order of the type. The switch's own order of doubles differs: there NaN always wins. */
    private long number(UnsafeRow row, int i) {
        switch (storage) {
            case BYTE: return row.getByte(i);
            case SHORT: return row.getShort(i);
            case INT: return row.getInt(i);
            case FLOAT: return flip(Float.floatToIntBits(row.getFloat(i)));
            case DOUBLE: return flip(Double.doubleToLongBits(row.getDouble(i)));
            default: return row.getLong(i);
        }
    }

    private void writeNumber(long number, UnsafeRowWriter row, int i) {
        switch (storage) {
            case BYTE: row.write(i, (byte) number); break;
            case SHORT: row.write(i, (short) number); break;
            case INT: row.write(i, (int) number); break;
            case FLOAT: row.write(i, Float.intBitsToFloat(flip((int) number))); break;
            case DOUBLE: row.write(i, Double.longBitsToDouble(flip(number))); break;
            default: row.write(i, number);
        }
    }

    /** Between sign and magnitude, and two's complement order. It is its own inverse. */
    private static long flip(long bits) {
        return bits < 0 ? bits ^ Long.MAX_VALUE : bits;
    }

    private static int flip(int bits) {
        return bits < 0 ? bits ^ Integer.MAX_VALUE : bits;
    }

    private void encodeDecimal(BigInteger unscaled, long[] values, int field) throws Unmergeable {
        int lowBits = fields.length == 2 ? Integer.SIZE : 0;
        if (unscaled.bitLength() >= Long.SIZE + lowBits) {
            throw new Unmergeable("a decimal needs more than " + (Long.SIZE + lowBits) + " bits");
        }
        values[field] = unscaled.shiftRight(lowBits).longValue();
        if (lowBits > 0) {
            values[field + 1] = Integer.toUnsignedLong(unscaled.intValue());
        }
    }

    private BigInteger decodeDecimal(Entry entry, int field) {
        if (fields.length == 0) {
            byte[] bytes = new byte[(int) entry.getUnsigned()];
            System.arraycopy(entry.key, entry.position, bytes, 0, bytes.length);
            entry.position += bytes.length;
            return new BigInteger(bytes);
        }
        BigInteger first = BigInteger.valueOf(entry.values[field]);
        if (fields.length == 1) {
            return first;
        }
        return first.shiftLeft(Integer.SIZE).add(BigInteger.valueOf(entry.values[field + 1]));
    }
}
