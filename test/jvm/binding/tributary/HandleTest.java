package tributary;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNotSame;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;
import static tributary.Ranks.assertSays;

import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.URL;
import java.net.URLClassLoader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import org.junit.Test;
import tributary.Ranks.Background;

public class HandleTest {
    private interface Ending {
        void end(Client client, Thread waiting) throws Exception;
    }

    private static void closeFailed(Handle handle) {
        try {
            handle.close();
        } catch (TribException e) {
            assertTrue(handle.isClosed());
        }
    }

    /** A call that would wait for ever, in the native method of this name. */
    private static Callable<?> endless(String method, Client client, Client other) throws Exception {
        String name = Ranks.unique();
        switch (method) {
            case "groupJoin":
                return () -> client.join(Ranks.rank(name, 0, 2));
            case "collective":
                Background<Group> late = new Background<>(() -> other.join(Ranks.rank(name, 1, 2)));
                Group group = client.join(Ranks.rank(name, 0, 2));
                late.result();
                return () -> {
                    group.allreduce(new long[100_000], Op.SUM);
                    return null;
                };
            case "combineOpen":
                return () -> client.openCombine(Ranks.rank(name, 0, 2), new CombineOptions());
            case "combineReceive":
                Combine combine = client.openCombine(Ranks.rank(name, 0, 1), new CombineOptions().partial(true));
                return () -> combine.receive(combine.newBatch());
            case "lockAcquire":
                other.openSpace().lock(name, Lock.Mode.EXCLUSIVE);
                Space space = client.openSpace();
                return () -> space.lock(name, Lock.Mode.EXCLUSIVE);
            case "lockWatch":
                Lock lock = client.openSpace().lock(name, Lock.Mode.EXCLUSIVE);
                return () -> lock.awaitLoss(Duration.ofDays(1));
            default:
                Subscription subscription = client.openSpace().subscribe(name, 0);
                return subscription::receive;
        }
    }

    private static void endEveryWait(Ending ending) throws Exception {
        for (String method : new String[] {"groupJoin", "collective", "combineOpen", "combineReceive", "lockAcquire",
            "lockWatch", "receive"}) {
            Client client = Client.connect();
            Client other = Client.connect();
            Background<?> waiting = new Background<>(endless(method, client, other)).inside(method);
            ending.end(client, waiting.thread);
            assertThrows(method, TribException.Cancelled.class, waiting::result);
            closeFailed(client);
            closeFailed(other);
        }
    }

    @Test
    public void anInterruptEndsEveryWait() throws Exception {
        endEveryWait((client, waiting) -> waiting.interrupt());
    }

    @Test
    public void closingTheClientEndsEveryWait() throws Exception {
        endEveryWait((client, waiting) -> closeFailed(client));
    }

    @Test
    public void anInterruptedThreadStartsNothingButReleasesItsLock() throws Exception {
        try (Client client = Client.connect()) {
            Space space = client.openSpace();
            Lock lock = space.lock("held", Lock.Mode.EXCLUSIVE);
            Thread.currentThread().interrupt();
            assertThrows(TribException.Cancelled.class, () -> space.next("untouched"));
            lock.close();
            assertTrue(Thread.interrupted());
            assertEquals(1, space.next("untouched"));
            space.lock("held", Lock.Mode.EXCLUSIVE, Duration.ZERO);
        }
    }

    @Test
    public void useAfterCloseIsAnException() throws Exception {
        Client client = Client.connect();
        Group group = client.join(Ranks.rank(Ranks.unique(), 0, 1));
        Space space = client.openSpace();
        Lock lock = space.lock(Ranks.unique(), Lock.Mode.SHARED);
        client.close();
        assertSays("the group is closed", assertThrows(TribException.Closed.class, group::barrier));
        assertThrows(TribException.Closed.class, lock::check);
        assertThrows(TribException.Closed.class, space::info);
        assertThrows(TribException.Closed.class, client::openSpace);
        lock.close();
        client.close();
    }

    @Test
    public void closesRaceWithCalls() throws Exception {
        Random random = new Random(7);
        for (int round = 0; round < 30; round++) {
            Client client = Client.connect();
            Space space = client.openSpace(new SpaceOptions().name("volatile"));
            String name = Ranks.unique();
            List<Background<TribException>> users = new ArrayList<>();
            for (int i = 0; i < 3; i++) {
                users.add(new Background<>(() -> assertThrows(TribException.class, () -> {
                    while (true) {
                        try (Lock lock = space.lock(name, Lock.Mode.EXCLUSIVE)) {
                            space.subscribe(name, lock.token()).close();
                        }
                    }
                })));
            }
            Thread.sleep(random.nextInt(10));
            Background<Void> rival = new Background<>(() -> {
                closeFailed(space);
                return null;
            });
            closeFailed(client);
            rival.result();
            for (Background<TribException> user : users) {
                TribException end = user.result();
                assertTrue(end.toString(), end instanceof TribException.Closed
                        || end instanceof TribException.Cancelled || end instanceof TribException.UnknownOutcome);
            }
        }
    }

    @Test
    public void failuresToConnectSayWhy() throws Exception {
        try (DatagramSocket silent = new DatagramSocket(0, InetAddress.getByName("127.0.0.1"))) {
            String address = "127.0.0.1:" + silent.getLocalPort();
            assertSays(address, assertThrows(TribException.Unreachable.class,
                    () -> Client.connect(new ClientOptions().switchAddress(address).timeout(Duration.ofMillis(500)))));
        }
        assertSays("port", assertThrows(IllegalArgumentException.class,
                () -> Client.connect(new ClientOptions().switchAddress("127.0.0.1:port"))));
    }

    @Test
    public void eachClassLoaderGetsItsOwnLibrary() throws Exception {
        URL[] jar = {Client.class.getProtectionDomain().getCodeSource().getLocation()};
        for (long turn = 1; turn <= 4; turn += 2) {
            try (Client ours = Client.connect(); URLClassLoader loader = new URLClassLoader(jar, null)) {
                Class<?> theirs = loader.loadClass(Client.class.getName());
                assertNotSame(Client.class, theirs);
                try (AutoCloseable client = (AutoCloseable) theirs.getMethod("connect").invoke(null)) {
                    Object space = theirs.getMethod("openSpace").invoke(client);
                    assertEquals(turn, space.getClass().getMethod("next", String.class).invoke(space, "loaders"));
                    assertEquals(turn + 1, ours.openSpace().next("loaders"));
                }
            }
            System.gc();
        }
    }
}
