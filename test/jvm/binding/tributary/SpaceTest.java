package tributary;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;
import static tributary.Ranks.assertSays;

import java.time.Duration;
import java.util.List;
import org.junit.After;
import org.junit.Before;
import org.junit.Test;
import tributary.Atomic.Compare;
import tributary.Atomic.Fetch;

public class SpaceTest {
    private Client client;
    private Space space;

    @Before
    public void open() throws TribException {
        client = Client.connect();
        space = client.openSpace();
    }

    @After
    public void close() throws TribException {
        client.close();
    }

    private static byte[] bytes(String text) {
        return text.getBytes(UTF_8);
    }

    @Test
    public void sequences() throws TribException {
        assertEquals(1, space.next("ids"));
        assertEquals(2, space.next("ids", 10));
        assertEquals(11, space.advance("ids", 0));
        assertEquals(1L << 40, space.advance("ids", 1L << 40));
        assertEquals((1L << 40) + 1, space.next("ids"));
        assertThrows(IllegalArgumentException.class, () -> space.next("ids", -1));
        assertThrows(NullPointerException.class, () -> space.next(null));
    }

    @Test
    public void calls() throws TribException {
        Space.CallResult first = space.call("ratelimit", "größe", "2");
        assertTrue(first.yes && !first.found);
        assertEquals("1", first.text());
        Space.CallResult second = space.call("ratelimit", bytes("größe"), bytes("2"));
        assertTrue(!second.yes && second.found);
        assertThrows(TribException.Refused.class, () -> space.call("ratelimit", "", "4"));
        assertThrows(TribException.NotFound.class, () -> space.call("other", "", ""));
        assertThrows(IllegalArgumentException.class, () -> space.call("ratelimit", new byte[256], new byte[0]));
    }

    /** test_binding.py reads these back with the trib command. */
    @Test
    public void namesAreRealUtf8() throws TribException {
        space.next("wave \uD83C\uDF0A", 41);
        space.apply(Atomic.on("wave \uD83C\uDF0A").write(bytes("größe")));
        assertSays("NUL", assertThrows(IllegalArgumentException.class, () -> space.next("a\0b")));
        assertSays("surrogate", assertThrows(IllegalArgumentException.class, () -> space.next("\uD83C")));
        assertSays("\uD83C\uDF0A", assertThrows(TribException.Refused.class,
                () -> client.openSpace(new SpaceOptions().name("\uD83C\uDF0A"))));
    }

    @Test
    public void keys() throws TribException {
        assertFalse(space.apply(Atomic.on("k/a").read()).found);
        assertTrue(space.apply(Atomic.on("k/a").compareAndSet(null, new byte[0])).applied);
        assertFalse(space.apply(Atomic.on("k/a").compareAndSet(null, bytes("x"))).applied);
        assertTrue(space.apply(Atomic.on("k/a").compareAndSet(new byte[0], bytes("x"))).applied);
        assertEquals("x", space.apply(Atomic.on("k/a").compareAndSet(bytes("y"), bytes("z"))).text());
        assertThrows(TribException.NotAnInteger.class, () -> space.apply(Atomic.on("k/a").fetch(Fetch.ADD, 1)));

        long[] results = {12 + 10, 12 - 10, 12 | 10, 12 & 10, ~(12 & 10), 12 ^ 10};
        for (Fetch operator : Fetch.values()) {
            space.apply(Atomic.on("k/\0").write(bytes("12")));
            assertEquals(12, space.apply(Atomic.on("k/\0").fetch(operator, 10)).old);
            assertEquals("" + results[operator.ordinal()], space.apply(Atomic.on("k/\0").read()).text());
        }
        assertFalse(space.apply(Atomic.on("k/\0").subtractIf(7, Compare.GE, 7)).applied);
        assertTrue(space.apply(Atomic.on("k/\0").addIf(4, Compare.LE, 7)).applied);
        assertTrue(space.apply(Atomic.on("k/\0").subtractIf(1, Compare.EQ, 10).ttl(Duration.ofHours(1))).applied);
        Atomic.Result left = space.apply(Atomic.on("k/\0").read());
        assertEquals("9", left.text());
        assertEquals(59, left.ttl.minusMillis(1).toMinutes(), 1);

        List<byte[]> keys = space.list(bytes("k/"));
        assertArrayEquals(new byte[][] {bytes("k/\0"), bytes("k/a")}, keys.toArray());
        assertTrue(space.apply(Atomic.on("k/a").delete()).applied);
        assertEquals(1, space.list(bytes("k/")).size());
        assertSays("1024", assertThrows(IllegalArgumentException.class,
                () -> space.apply(Atomic.on("k/a").write(new byte[1025]))));
    }

    @Test
    public void topics() throws TribException {
        Subscription news = space.subscribe("news", 0);
        assertThrows(TribException.Timeout.class, () -> news.receive(Duration.ofMillis(1)));
        long stamp = space.publish("news", new byte[] {0, -1});
        Subscription.Message message = news.receive();
        assertEquals(stamp, message.stamp);
        assertEquals(0, message.missed);
        assertArrayEquals(new byte[] {0, -1}, message.data);
    }

    @Test
    public void locks() throws TribException {
        Space other = client.openSpace(new SpaceOptions().name("volatile").lease(Duration.ofSeconds(9)));
        assertEquals(Duration.ofSeconds(9), other.info().lease);
        assertTrue(space.info().durable && !other.info().durable);
        long token;
        try (Lock first = other.lock("door", Lock.Mode.SHARED);
                Lock second = other.lock("door", Lock.Mode.SHARED, Duration.ZERO)) {
            token = second.token();
            assertTrue(token > first.token());
            assertTrue(first.check().compareTo(Duration.ZERO) > 0);
            assertFalse(first.awaitLoss(Duration.ofMillis(1)));
            assertThrows(TribException.Timeout.class, () -> other.lock("door", Lock.Mode.EXCLUSIVE, Duration.ZERO));
        }
        assertTrue(other.lock("door", Lock.Mode.EXCLUSIVE, Duration.ofSeconds(Long.MAX_VALUE)).token() > token);
    }
}
