package tributary;

import java.time.Duration;
import java.util.Arrays;

/** Whom to meet. What is unset or null comes from the environment or the launcher. */
public final class GroupOptions {
    byte[] name;
    byte[] job;
    int rank = -1;
    int size = -1;
    int joinTimeoutMs;
    int[] operators = {};

    public GroupOptions name(String value) {
        name = Arguments.name(value);
        return this;
    }

    /** "" for none, so that the group's name stands alone. */
    public GroupOptions job(String value) {
        job = Arguments.name(value);
        return this;
    }

    public GroupOptions rank(int value) {
        rank = value;
        return this;
    }

    public GroupOptions size(int value) {
        size = value;
        return this;
    }

    /** Those that the group's reductions may use. All ranks name the same. */
    public GroupOptions operators(ProgramOp... values) {
        operators = Arrays.stream(values).mapToInt(op -> op.code).toArray();
        return this;
    }

    public GroupOptions joinTimeout(Duration value) {
        joinTimeoutMs = Arguments.setting(value);
        return this;
    }
}
