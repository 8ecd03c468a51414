package tributary;

import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Arrays;
import java.util.Objects;

/** Turns Java's values into libtrib's. Text crosses JNI as bytes, since JNI's strings are not real UTF-8. */
final class Arguments {
    /** TRIB_FOREVER. */
    static final int FOREVER = -1;

    private static final long LONGEST_MS = 0xfffffffeL;

    private Arguments() {}

    static void require(boolean condition, String complaint) {
        if (!condition) {
            throw new IllegalArgumentException(complaint);
        }
    }

    /** Refuses half a surrogate pair, which String.getBytes() would turn into '?' and so into another name. */
    static byte[] utf8(String text) {
        try {
            ByteBuffer bytes = StandardCharsets.UTF_8.newEncoder().encode(CharBuffer.wrap(text));
            return Arrays.copyOf(bytes.array(), bytes.limit());
        } catch (CharacterCodingException e) {
            throw new IllegalArgumentException("the text holds half a surrogate pair, so it has no UTF-8", e);
        }
    }

    /** Null stays null. */
    static byte[] name(String text) {
        if (text == null) {
            return null;
        }
        require(text.indexOf(0) < 0, "a name must not hold the character NUL");
        return utf8(text);
    }

    static byte[] requiredName(String text) {
        return name(Objects.requireNonNull(text, "the name"));
    }

    static String text(byte[] bytes) {
        return new String(bytes, StandardCharsets.UTF_8);
    }

    /** Rounds up, so that a short time does not become 0, which has a meaning of its own. */
    static long millis(Duration time) {
        require(!time.isNegative(), "a time must not be negative");
        return time.getSeconds() >= Long.MAX_VALUE / 1000 ? Long.MAX_VALUE : time.plusNanos(999_999).toMillis();
    }

    /** As a uint32_t. Beyond its 49 days a wait has no limit. */
    static int timeout(Duration time) {
        long ms = millis(time);
        return ms > LONGEST_MS ? FOREVER : (int) ms;
    }

    /** For options, where 0 means unset. */
    static int setting(Duration time) {
        if (time == null) {
            return 0;
        }
        require(!time.isZero(), "a timeout or lease must be longer than 0");
        return timeout(time);
    }

    /** C numbers collectives, types, operators and fields from 1. */
    static int code(Enum<?> value) {
        return value.ordinal() + 1;
    }
}
