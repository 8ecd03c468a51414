package tributary;

import static org.junit.Assert.assertTrue;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;

/** Ranks and waiting calls as threads of the test's JVM. */
final class Ranks {
    interface Rank {
        void run(Client client, GroupOptions group) throws Exception;
    }

    /** A call on a thread of its own. */
    static final class Background<T> {
        final FutureTask<T> task;
        final Thread thread;

        Background(Callable<T> call) {
            task = new FutureTask<>(call);
            thread = new Thread(task);
            thread.setDaemon(true);
            thread.start();
        }

        /** Returns once the thread is inside this native method. */
        Background<T> inside(String method) throws InterruptedException {
            while (Arrays.stream(thread.getStackTrace())
                    .noneMatch(frame -> frame.isNativeMethod() && frame.getMethodName().equals(method))) {
                assertTrue("the call did not wait", thread.isAlive());
                Thread.sleep(5);
            }
            return this;
        }

        T result() throws Exception {
            try {
                return task.get(60, TimeUnit.SECONDS);
            } catch (ExecutionException e) {
                if (e.getCause() instanceof Error) {
                    throw (Error) e.getCause();
                }
                throw (Exception) e.getCause();
            }
        }
    }

    private Ranks() {}

    static GroupOptions rank(String name, int rank, int size) {
        return new GroupOptions().name(name).rank(rank).size(size);
    }

    static String unique() {
        return UUID.randomUUID().toString();
    }

    /** Each rank gets a client of its own. */
    static void run(int size, Rank body) throws Exception {
        String name = unique();
        List<Background<Void>> ranks = new ArrayList<>();
        for (int i = 0; i < size; i++) {
            GroupOptions group = rank(name, i, size);
            ranks.add(new Background<>(() -> {
                try (Client client = Client.connect()) {
                    body.run(client, group);
                }
                return null;
            }));
        }
        // A rank that fails makes the others fail too, so all are reported.
        AssertionError failures = new AssertionError("ranks failed");
        for (Background<Void> rank : ranks) {
            try {
                rank.result();
            } catch (Exception | AssertionError e) {
                failures.addSuppressed(e);
            }
        }
        if (failures.getSuppressed().length > 0) {
            throw failures;
        }
    }

    static void assertSays(String expected, Throwable failure) {
        assertTrue(failure.toString(), failure.getMessage().contains(expected));
    }
}
