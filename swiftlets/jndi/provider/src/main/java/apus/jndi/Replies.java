package apus.jndi;

import java.util.Map;
import java.util.function.UnaryOperator;
import javax.naming.ConfigurationException;
import javax.naming.NameNotFoundException;
import javax.naming.NamingException;
import javax.naming.ServiceUnavailableException;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTopic;

/**
 * Turns a router's reply into an object or an exception.
 *
 * <p>Both lines of Qpid JMS have these classes under the same names. They are handled only as
 * {@code Object}, since one mention of a JMS type would tie the jar to javax or to jakarta.
 */
final class Replies {
    private static final Integer FOUND = 200;
    private static final Integer NOT_FOUND = 404;
    private static final Integer TIMED_OUT = 504;

    private Replies() {}

    static Object toObject(String name, Map<String, Object> reply, UnaryOperator<String> factoryUrl)
            throws NamingException {
        Object status = reply.get("status");
        if (!FOUND.equals(status)) {
            Object detail = reply.getOrDefault("detail", "the lookup of `" + name + "` got status " + status);
            throw failure(status, String.valueOf(detail));
        }
        Object type = reply.get("type");
        if (!(reply.get("address") instanceof String)) {
            throw new NamingException("the router gave no address for `" + name + "`");
        }
        String address = (String) reply.get("address");
        switch (String.valueOf(type)) {
            case "queue":
                return new JmsQueue(address);
            case "topic":
                return new JmsTopic(address);
            case "connection-factory":
                return factory(name, address, factoryUrl.apply(address));
            default:
                throw new NamingException("`" + name + "` is of the unknown type `" + type
                        + "`; use the provider jar that came with the router");
        }
    }

    private static NamingException failure(Object status, String detail) {
        if (NOT_FOUND.equals(status)) {
            return new NameNotFoundException(detail);
        }
        return TIMED_OUT.equals(status) ? new ServiceUnavailableException(detail) : new NamingException(detail);
    }

    private static Object factory(String name, String advertised, String url) throws NamingException {
        try {
            return new JmsConnectionFactory(url);
        } catch (IllegalArgumentException cause) {
            NamingException error = new ConfigurationException("Qpid JMS refuses the URL of `" + name + "`, "
                    + advertised + ", or the options in java.naming.provider.url");
            error.setRootCause(cause);
            throw error;
        }
    }
}
