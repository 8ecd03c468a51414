package tributary;

import java.time.Duration;

/** Where to connect. What is unset or null comes from the environment, then from the client file. */
public final class ClientOptions {
    byte[] address;
    byte[] tenant;
    int timeoutMs;
    byte[] networkInterface;
    byte[] keyFile;
    boolean requireEncryption;

    /** "host" or "host:port". */
    public ClientOptions switchAddress(String value) {
        address = Arguments.name(value);
        return this;
    }

    public ClientOptions tenant(String value) {
        tenant = Arguments.name(value);
        return this;
    }

    /** The interface through which to reach the switch, or its IPv4 address. By default the route decides. */
    public ClientOptions networkInterface(String value) {
        networkInterface = Arguments.name(value);
        return this;
    }

    /** The tenant's key, a folder that holds TENANT.key, or "none". */
    public ClientOptions keyFile(String value) {
        keyFile = Arguments.name(value);
        return this;
    }

    /** With true, connecting fails unless the switch encrypts all of the tenant's traffic. */
    public ClientOptions requireEncryption(boolean value) {
        requireEncryption = value;
        return this;
    }

    /** The silence that means death, either way. */
    public ClientOptions timeout(Duration value) {
        timeoutMs = Arguments.setting(value);
        return this;
    }
}
