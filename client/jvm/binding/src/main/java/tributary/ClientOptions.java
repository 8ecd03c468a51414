package tributary;

import java.time.Duration;

/** Where to connect. What is unset or null comes from the environment, then from the client file. */
public final class ClientOptions {
    byte[] address;
    byte[] tenant;
    int timeoutMs;

    /** "host" or "host:port". */
    public ClientOptions address(String value) {
        address = Arguments.name(value);
        return this;
    }

    public ClientOptions tenant(String value) {
        tenant = Arguments.name(value);
        return this;
    }

    /** The silence that means death, either way. */
    public ClientOptions timeout(Duration value) {
        timeoutMs = Arguments.setting(value);
        return this;
    }
}
