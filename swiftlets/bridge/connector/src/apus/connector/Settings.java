package apus.connector;

import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** The router's first frame. Credentials come this way, and never on the command line. */
public final class Settings {
    /** Changes whenever the frames do. */
    private static final long PROTOCOL = 1;

    public final Map<?, ?> jndi;
    public final String factoryName;
    public final String destinationName;
    public final String mode;
    public final String user;
    public final String password;
    public final String clientId;
    public final String subscription;
    public final List<String> allowedClasses;
    public final long maxMessageBytes;
    public final long timeoutMillis;

    Settings(Frame hello) throws Failure {
        if (hello.number(0) != PROTOCOL) {
            throw new Failure("the connector jar is of another version than the router; install the two together");
        }
        Map<?, ?> keys = (Map<?, ?>) hello.field(1);
        jndi = (Map<?, ?>) keys.get("jndi");
        factoryName = (String) keys.get("connection-factory-name");
        destinationName = (String) keys.get("destination-name");
        mode = (String) keys.get("jms-mode");
        user = (String) keys.get("user-name");
        password = (String) keys.get("password");
        clientId = (String) keys.get("client-id");
        subscription = (String) keys.get("subscription");
        allowedClasses =
                ((List<?>) keys.get("allowed-classes")).stream().map(String.class::cast).collect(Collectors.toList());
        maxMessageBytes = (Long) keys.get("max-message-bytes");
        timeoutMillis = (Long) keys.get("timeout-millis");
    }
}
