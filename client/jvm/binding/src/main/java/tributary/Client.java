package tributary;

import java.util.Arrays;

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
        NativeLibrary.load();
        return new Client(
                Native.connect(Arguments.name(options.address), Arguments.name(options.tenant), options.timeoutMs));
    }

    /** Returns when every rank has joined. */
    public Combine openCombine(GroupOptions group, CombineOptions options) throws TribException {
        int[] fields = Arrays.stream(options.fields).mapToInt(Arguments::code).toArray();
        return open(client -> new Combine(this,
                Native.combineOpen(client, Arguments.name(group.name), Arguments.name(group.job), group.numbers(),
                        fields, options.receivers, options.partial, options.memory,
                        Arguments.name(options.spillFolder)),
                fields.length));
    }

    @Override
    void free(long client) throws TribException {
        Native.disconnect(client);
    }
}
