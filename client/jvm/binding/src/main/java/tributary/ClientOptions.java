package tributary;

import java.time.Duration;

/** Where to connect. What is unset or null comes from the environment, then from the client file. */
public final class ClientOptions {
    String address;
    String tenant;
    int timeoutMs;

    /** "host" or "host:port". */
    public ClientOptions address(String value) {
        address = value;
        return this;
    }

    public ClientOptions tenant(String value) {
        tenant = value;
        return this;
    }

    /** The silence that means death, either way. */
    public ClientOptions timeout(Duration value) {
        timeoutMs = Arguments.setting(value);
        return this;
    }
}
