package tributary;

import java.util.Objects;

/** A connection to a switch. Any thread may use it, and closing it closes all that came from it. */
public final class Client extends Handle {
    private Client(long pointer) {
        super("client", null, pointer);
    }

    /** To the switch that TRIB_SWITCH or the client file names. */
    public static Client connect() throws TribException {
        return connect(new ClientOptions());
    }

    public static Client connect(ClientOptions options) throws TribException {
        Objects.requireNonNull(options, "the options");
        NativeLibrary.load();
        return new Client(Native.connect(options));
    }

    /** Joins the job's group "world", as the rank that the environment or the launcher gives. */
    public Group join() throws TribException {
        return join(new GroupOptions());
    }

    /** Returns when every rank has joined. */
    public Group join(GroupOptions options) throws TribException {
        Objects.requireNonNull(options, "the options");
        return open(client -> new Group(this, Native.groupJoin(client, options)));
    }

    /** Returns when every rank has joined. */
    public Combine openCombine(GroupOptions group, CombineOptions options) throws TribException {
        Objects.requireNonNull(group, "the group's options");
        CombineOptions own = options.checked();
        return open(client -> new Combine(this, Native.combineOpen(client, group, own), own.width));
    }

    /** The space "default", whose keys are durable. */
    public Space openSpace() throws TribException {
        return openSpace(new SpaceOptions());
    }

    public Space openSpace(SpaceOptions options) throws TribException {
        return open(client -> new Space(this,
                Native.spaceOpen(client, options.name, options.leaseMs, options.generation)));
    }

    @Override
    void free(long client) throws TribException {
        Native.disconnect(client);
    }
}
