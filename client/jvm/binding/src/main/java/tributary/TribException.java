package tributary;

import java.io.IOException;

/**
 * A failure, with libtrib's message. Each status has a subclass, but for TRIB_ERR_ARGUMENT, which is an
 * IllegalArgumentException.
 */
@SuppressWarnings("serial")
public class TribException extends IOException {
    TribException(String message) {
        super(message);
    }

    /** Called from C with a trib_status. */
    static Exception of(int status, byte[] text) {
        String message = Arguments.text(text);
        switch (status) {
            case 2: return new IllegalArgumentException(message);
            case 3: return new SystemError(message);
            case 4: return new Unreachable(message);
            case 5: return new Refused(message);
            case 6: return new Incomplete(message);
            case 7: return new Mismatch(message);
            case 8: return new RankDied(message);
            case 9: return new RankLeft(message);
            case 11: return new UnknownOutcome(message);
            case 12: return new Lost(message);
            case 13: return new Timeout(message);
            case 14: return new Full(message);
            case 15: return new NotFound(message);
            case 16: return new NotAnInteger(message);
            case 17: return new Cancelled(message);
            case 18: return new Overflow(message);
            default: return new TribException(message);
        }
    }

    /** This host refused memory, a socket or a thread, or cannot load the native library. */
    public static final class SystemError extends TribException {
        SystemError(String message) {
            super(message);
        }
    }

    /** The switch did not answer within the timeout. */
    public static final class Unreachable extends TribException {
        Unreachable(String message) {
            super(message);
        }
    }

    /** A limit of the switch, a tenant that it does not know, or a request that a program rejects. */
    public static final class Refused extends TribException {
        Refused(String message) {
            super(message);
        }
    }

    /** Some ranks did not join, or come back, in time. */
    public static final class Incomplete extends TribException {
        Incomplete(String message) {
            super(message);
        }
    }

    /** Ranks disagree about the group or an operation. */
    public static final class Mismatch extends TribException {
        Mismatch(String message) {
            super(message);
        }
    }

    /** Another rank fell silent. */
    public static final class RankDied extends TribException {
        RankDied(String message) {
            super(message);
        }
    }

    /** Another rank left or gave up. */
    public static final class RankLeft extends TribException {
        RankLeft(String message) {
            super(message);
        }
    }

    /** The request took effect once or not at all. */
    public static final class UnknownOutcome extends TribException {
        UnknownOutcome(String message) {
            super(message);
        }
    }

    /** A lock's lease ran out, or a restart emptied a volatile space. */
    public static final class Lost extends TribException {
        Lost(String message) {
            super(message);
        }
    }

    /** A lock was not granted, or no message came, in the time allowed. */
    public static final class Timeout extends TribException {
        Timeout(String message) {
            super(message);
        }
    }

    /** The switch's memory or disk, or a sequence's 64 bits; nothing changed. */
    public static final class Full extends TribException {
        Full(String message) {
            super(message);
        }
    }

    /** An integer operator met another value; nothing changed. */
    public static final class NotAnInteger extends TribException {
        NotAnInteger(String message) {
            super(message);
        }
    }

    /** The thread was interrupted, and still is, or another thread closed or aborted the handle. */
    public static final class Cancelled extends TribException {
        Cancelled(String message) {
            super(message);
        }
    }

    /** The space's home has no such program, or that has no request handler. */
    public static final class NotFound extends TribException {
        NotFound(String message) {
            super(message);
        }
    }

    /** A key's total in a combine does not fit 64 bits. */
    public static final class Overflow extends TribException {
        Overflow(String message) {
            super(message);
        }
    }

    /** The handle, or the one that it came from, had been closed. Nothing was sent. */
    public static final class Closed extends TribException {
        Closed(String message) {
            super(message);
        }
    }
}
