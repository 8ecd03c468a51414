package tributary;

import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.BooleanSupplier;

/**
 * Something that must be closed. It owns one pointer of libtrib, which must not be used during or after the
 * call that frees it. So closing refuses new calls, cancels those that wait, closes the handles that came from
 * this one, and only then frees.
 */
public abstract class Handle implements AutoCloseable {
    interface Call<T> {
        T with(long pointer) throws TribException;
    }

    interface Action {
        void with(long pointer) throws TribException;
    }

    /** The handle that this thread is making a call on, for the wait hook. */
    private static final ThreadLocal<Handle> CURRENT = new ThreadLocal<>();

    private final String kind;
    private final Handle parent;
    private final long pointer;

    private final Object state = new Object();
    private final Set<Handle> children = new LinkedHashSet<>();
    private int calls;
    private volatile boolean closing;
    private boolean freeing;

    Handle(String kind, Handle parent, long pointer) {
        this.kind = kind;
        this.parent = parent;
        this.pointer = pointer;
    }

    abstract void free(long owned) throws TribException;

    /** Only such a close gives way to an interrupt. The others end within the timeout, and give up locks. */
    boolean closeWaitsForRanks() {
        return false;
    }

    /** The wait hook, called from C. */
    static boolean shouldStop() {
        Handle handle = CURRENT.get();
        boolean interrupted = Thread.currentThread().isInterrupted();
        return handle.freeing ? interrupted && handle.closeWaitsForRanks() : interrupted || handle.isClosed();
    }

    /** Whether close() has been called on this handle or on one that it came from. */
    public final boolean isClosed() {
        return closing || parent != null && parent.isClosed();
    }

    /** A loop of quick calls never reaches the wait hook, so the interrupt is looked for here too. */
    final <T> T call(Call<T> call) throws TribException {
        if (Thread.currentThread().isInterrupted()) {
            throw new TribException.Cancelled("the thread is interrupted");
        }
        return peek(call);
    }

    /** For calls that do not wait. */
    final <T> T peek(Call<T> call) throws TribException {
        synchronized (state) {
            if (isClosed()) {
                throw new TribException.Closed("the " + kind + " is closed");
            }
            calls++;
        }
        try {
            CURRENT.set(this);
            return call.with(pointer);
        } finally {
            synchronized (state) {
                if (--calls == 0 && closing) {
                    state.notifyAll();
                }
            }
            CURRENT.set(null);
        }
    }

    final void run(Action action) throws TribException {
        call(owned -> {
            action.with(owned);
            return null;
        });
    }

    /** Makes a handle that is closed with this one at the latest. */
    final <T extends Handle> T open(Call<T> opening) throws TribException {
        return call(owned -> {
            T opened = opening.with(owned);
            synchronized (state) {
                children.add(opened);
            }
            return opened;
        });
    }

    /**
     * May be called from any thread, and again. The handle is freed even if this throws. Calls that wait in
     * other threads fail with {@link TribException.Cancelled}.
     */
    @Override
    public final void close() throws TribException {
        boolean first;
        synchronized (state) {
            first = !closing;
            closing = true;
        }
        if (first) {
            release();
        }
    }

    private void release() throws TribException {
        List<TribException> failures = new ArrayList<>();
        try {
            for (Handle child : childrenOnceIdle()) {
                try {
                    child.close();
                } catch (TribException e) {
                    failures.add(e);
                }
            }
            await(children::isEmpty);
            freeing = true;
            CURRENT.set(this);
            free(pointer);
        } catch (TribException e) {
            failures.add(e);
        } finally {
            CURRENT.set(null);
            if (parent != null) {
                parent.forget(this);
            }
        }
        if (!failures.isEmpty()) {
            failures.stream().skip(1).forEach(failures.get(0)::addSuppressed);
            throw failures.get(0);
        }
    }

    /** The newest first, as nested try blocks would close them. */
    private List<Handle> childrenOnceIdle() {
        synchronized (state) {
            await(() -> calls == 0);
            List<Handle> open = new ArrayList<>(children);
            Collections.reverse(open);
            return open;
        }
    }

    private void forget(Handle child) {
        synchronized (state) {
            children.remove(child);
            state.notifyAll();
        }
    }

    /** An interrupt cannot end this wait: the pointer is still in use. */
    private void await(BooleanSupplier condition) {
        boolean interrupted = false;
        synchronized (state) {
            while (!condition.getAsBoolean()) {
                try {
                    state.wait();
                } catch (InterruptedException e) {
                    interrupted = true;
                }
            }
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }
}
