package apus.jndi;

import java.util.Hashtable;
import javax.naming.Context;
import javax.naming.NamingException;
import javax.naming.spi.InitialContextFactory;

/**
 * Finds queues, topics and connection factories on an Apus router. Name it in jndi.properties:
 *
 * <pre>
 * java.naming.factory.initial=apus.jndi.ApusContextFactory
 * java.naming.provider.url=amqp://127.0.0.1:5672
 * </pre>
 */
public final class ApusContextFactory implements InitialContextFactory {
    /** How long one request to a router may take, connecting included: {@code 500ms}, {@code 10s}, {@code 2m}. */
    public static final String TIMEOUT = "apus.jndi.timeout";

    /** JNDI calls this. */
    public ApusContextFactory() {}

    /** Checks the settings. The router is not contacted before the first operation. */
    @Override
    public Context getInitialContext(Hashtable<?, ?> environment) throws NamingException {
        return new ApusContext(Settings.from(environment == null ? new Hashtable<>() : environment), "");
    }
}
