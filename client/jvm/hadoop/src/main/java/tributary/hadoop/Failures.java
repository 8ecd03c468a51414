package tributary.hadoop;

import java.io.IOException;
import tributary.TribException;

/** Puts a failure into one line of a log. */
final class Failures {
    private Failures() {}

    /** Our own messages stand alone; others need their class to make sense. Never empty. */
    static String describe(Throwable failure) {
        boolean plain = failure.getClass() == IOException.class || failure instanceof TribException
                || failure instanceof IllegalArgumentException;
        String message = failure.getMessage();
        return (plain && message != null && !message.isEmpty() ? message : failure.toString())
                .replaceAll("\\p{Cntrl}", " ");
    }
}
