package tributary.spark;

import java.io.Serializable;
import java.util.function.Function;
import scala.Product2;
import tributary.Field;

/**
 * Turns a shuffle's records into entries and back. Decoding the merge of entries with equal keys must give a
 * record that the reducer treats as it would treat all of theirs.
 */
interface Format extends Serializable {
    Field[] fields();

    /** Fills a cleared entry. */
    void encode(Object key, Object value, Entry entry) throws Unmergeable;

    /** For one thread. As with Spark's own readers, a row is valid until the next one is read. */
    Function<Entry, Product2<Object, Object>> newDecoder();
}
