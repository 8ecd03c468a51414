package tributary.spark;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import scala.PartialFunction;
import scala.collection.Iterator;
import scala.collection.JavaConverters;
import scala.collection.Seq;
import scala.runtime.AbstractPartialFunction;
import scala.runtime.BoxedUnit;

/** Scala's types in forms that link on both Scala 2.12 and 2.13, so that one jar serves Spark 3.5 and 4. */
final class Scala {
    private Scala() {}

    /** Calls a getter that returns Seq. That name means another class in 2.13, so a direct call cannot link. */
    static <T> List<T> seq(Object target, String getter, Class<T> element) throws Unmergeable {
        try {
            List<T> items = new ArrayList<>();
            for (Object item : list(((Seq<?>) target.getClass().getMethod(getter).invoke(target)).iterator())) {
                items.add(element.cast(item));
            }
            return items;
        } catch (ReflectiveOperationException e) {
            throw new Unmergeable("this version of Spark is not supported: " + e);
        }
    }

    static <T> List<T> list(Iterator<T> iterator) {
        List<T> items = new ArrayList<>();
        while (iterator.hasNext()) {
            items.add(iterator.next());
        }
        return items;
    }

    static <T> Iterator<T> iterator(java.util.Iterator<T> iterator) {
        return JavaConverters.asScalaIterator(iterator);
    }

    static PartialFunction<Object, BoxedUnit> forAll(Consumer<Object> action) {
        return new AbstractPartialFunction<Object, BoxedUnit>() {
            @Override
            public boolean isDefinedAt(Object argument) {
                return true;
            }

            @Override
            public BoxedUnit apply(Object argument) {
                action.accept(argument);
                return BoxedUnit.UNIT;
            }
        };
    }
}
