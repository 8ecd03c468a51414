package tributary.spark;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.NamedExpression;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateExpression;
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateFunction;
import org.apache.spark.sql.catalyst.expressions.aggregate.Average;
import org.apache.spark.sql.catalyst.expressions.aggregate.BitAndAgg;
import org.apache.spark.sql.catalyst.expressions.aggregate.BitOrAgg;
import org.apache.spark.sql.catalyst.expressions.aggregate.BitXorAgg;
import org.apache.spark.sql.catalyst.expressions.aggregate.Count;
import org.apache.spark.sql.catalyst.expressions.aggregate.Max;
import org.apache.spark.sql.catalyst.expressions.aggregate.Min;
import org.apache.spark.sql.catalyst.expressions.aggregate.Sum;
import org.apache.spark.sql.catalyst.expressions.codegen.UnsafeRowWriter;
import org.apache.spark.sql.execution.aggregate.BaseAggregateExec;
import org.apache.spark.sql.types.BooleanType;
import org.apache.spark.sql.types.DataType;
import scala.Product2;
import scala.Tuple2;
import tributary.Field;
import tributary.RecordBatch;

/**
 * The rows of a partial aggregate: grouping keys, then the buffer of each function. An entry's key starts with a
 * bit for each column that is null. So a null buffer merges only with nulls, and what a null means (no input, or
 * an overflow in try_sum) is left to the final aggregate.
 */
final class RowFormat implements Format {
    private static final long serialVersionUID = 1;

    private final Column[] columns;
    private final Field[] fields;

    private RowFormat(List<Column> columns) throws Unmergeable {
        this.columns = columns.toArray(new Column[0]);
        fields = columns.stream().flatMap(column -> Arrays.stream(column.fields)).toArray(Field[]::new);
        if (fields.length > RecordBatch.FIELDS_MAX) {
            throw new Unmergeable("it has " + fields.length + " values for each key, and the switch takes "
                    + RecordBatch.FIELDS_MAX);
        }
    }

    static RowFormat of(BaseAggregateExec partial) throws Unmergeable {
        if (partial.isStreaming()) {
            throw new Unmergeable("it belongs to a streaming query");
        }
        List<Attribute> output = new ArrayList<>();
        List<Column> columns = new ArrayList<>();
        for (NamedExpression key : Scala.seq(partial, "groupingExpressions", NamedExpression.class)) {
            output.add(key.toAttribute());
            columns.add(Column.key(key.toAttribute().dataType()));
        }
        int keys = columns.size();
        if (keys == 0) {
            throw new Unmergeable("it has no grouping key, so each map task sends one row");
        }
        for (AggregateExpression call : Scala.seq(partial, "aggregateExpressions", AggregateExpression.class)) {
            for (Attribute buffer : Scala.seq(call.aggregateFunction(), "aggBufferAttributes", Attribute.class)) {
                output.add(buffer);
                columns.add(column(call.aggregateFunction(), buffer));
            }
        }
        requireOutput(partial, output, keys);
        return new RowFormat(columns);
    }

    /** By exact class and buffer name, so that a subclass or a new buffer is refused rather than misread. */
    private static Column column(AggregateFunction function, Attribute buffer) throws Unmergeable {
        Class<?> kind = function.getClass();
        DataType type = buffer.dataType();
        boolean adds = kind == Count.class || kind == Sum.class || kind == Average.class;
        if (adds && (buffer.name().equals("sum") || buffer.name().equals("count"))) {
            return Column.sum(type);
        } else if (kind == Sum.class && buffer.name().equals("isEmpty") && type instanceof BooleanType) {
            return Column.key(type);
        } else if (kind == Min.class || kind == Max.class) {
            return Column.of(type, kind == Min.class ? Field.MIN : Field.MAX);
        } else if (kind == BitAndAgg.class || kind == BitOrAgg.class) {
            return Column.of(type, kind == BitAndAgg.class ? Field.AND : Field.OR);
        } else if (kind == BitXorAgg.class) {
            return Column.of(type, Field.XOR);
        }
        throw new Unmergeable("the switch cannot merge " + function.prettyName() + "()");
    }

    /** A buffer gets a new id whenever its function is copied, so only keys are compared by id. */
    private static void requireOutput(BaseAggregateExec partial, List<Attribute> expected, int keys)
            throws Unmergeable {
        List<NamedExpression> results = Scala.seq(partial, "resultExpressions", NamedExpression.class);
        boolean same = results.size() == expected.size();
        for (int i = 0; same && i < results.size(); i++) {
            Attribute wanted = expected.get(i);
            same = results.get(i) instanceof Attribute
                    && results.get(i).toAttribute().dataType().equals(wanted.dataType())
                    && (i < keys ? results.get(i).exprId().equals(wanted.exprId())
                                 : results.get(i).name().equals(wanted.name()));
        }
        if (!same) {
            throw new Unmergeable("its aggregate puts out something other than keys and buffers");
        }
    }

    @Override
    public Field[] fields() {
        return fields;
    }

    @Override
    public void encode(Object partition, Object value, Entry entry) throws Unmergeable {
        UnsafeRow row = (UnsafeRow) value;
        entry.extend(nullBytes());
        Arrays.fill(entry.key, 0, entry.length, (byte) 0);
        for (int i = 0, field = 0; i < columns.length; field += columns[i++].fields.length) {
            if (row.isNullAt(i)) {
                entry.key[i / Byte.SIZE] |= (byte) (1 << i % Byte.SIZE);
                Arrays.fill(entry.values, field, field + columns[i].fields.length, 0);
            } else {
                columns[i].encode(row, i, entry, field);
            }
        }
    }

    @Override
    public Function<Entry, Product2<Object, Object>> newDecoder() {
        UnsafeRowWriter row = new UnsafeRowWriter(columns.length, 0);
        return entry -> {
            row.reset();
            row.zeroOutNullBytes();
            entry.position = nullBytes();
            for (int i = 0, field = 0; i < columns.length; field += columns[i++].fields.length) {
                if ((entry.key[i / Byte.SIZE] >> i % Byte.SIZE & 1) != 0) {
                    columns[i].writeNull(row, i);
                } else {
                    columns[i].decode(entry, field, row, i);
                }
            }
            return new Tuple2<>(0, row.getRow()); // SQL's readers ignore the key
        };
    }

    int columnCount() {
        return columns.length;
    }

    private int nullBytes() {
        return (columns.length + Byte.SIZE - 1) / Byte.SIZE;
    }
}
