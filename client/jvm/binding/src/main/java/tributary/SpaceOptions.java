package tributary;

import java.time.Duration;

/** Which space to open, and how. */
public final class SpaceOptions {
    byte[] name;
    int leaseMs;
    long generation;

    /** Every switch knows "default" and "volatile". */
    public SpaceOptions name(String value) {
        name = Arguments.name(value);
        return this;
    }

    /** Of this handle's locks: from 100 ms to the home's max_lease. */
    public SpaceOptions lease(Duration value) {
        leaseMs = Arguments.setting(value);
        return this;
    }

    /** From an earlier {@link Space.Info}: a restart since then counts as this handle's loss. */
    public SpaceOptions generation(long value) {
        generation = value;
        return this;
    }
}
