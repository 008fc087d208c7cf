package apus.jndi;

import java.util.Map;
import java.util.function.Function;
import javax.naming.ConfigurationException;
import javax.naming.InvalidNameException;
import javax.naming.LimitExceededException;
import javax.naming.NameAlreadyBoundException;
import javax.naming.NameNotFoundException;
import javax.naming.NamingException;
import javax.naming.NoPermissionException;
import javax.naming.ServiceUnavailableException;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTemporaryQueue;
import org.apache.qpid.jms.JmsTemporaryTopic;
import org.apache.qpid.jms.JmsTopic;
import org.apache.qpid.proton.amqp.messaging.ApplicationProperties;
import org.apache.qpid.proton.message.Message;

/**
 * Turns a router's reply into an object or an exception.
 *
 * <p>Both lines of Qpid JMS have these classes under the same names. They are handled only as
 * {@code Object}, since one mention of a JMS type would tie the jar to javax or to jakarta.
 */
final class Replies {
    private static final Integer OK = 200;
    private static final Map<Integer, Function<String, NamingException>> FAILURES = Map.of(
            400, InvalidNameException::new,
            403, NoPermissionException::new,
            404, NameNotFoundException::new,
            409, NameAlreadyBoundException::new,
            504, ServiceUnavailableException::new,
            507, LimitExceededException::new);

    private Replies() {}

    static Map<String, Object> properties(Message reply) {
        ApplicationProperties section = reply.getApplicationProperties();
        return section == null || section.getValue() == null ? Map.of() : section.getValue();
    }

    /** Returns the reply if it tells of success. */
    static Map<String, Object> check(Map<String, Object> reply) throws NamingException {
        Object status = reply.get("status");
        if (OK.equals(status)) {
            return reply;
        }
        String detail = String.valueOf(reply.getOrDefault("detail", "the router answered with status " + status));
        throw status != null && FAILURES.containsKey(status)
                ? FAILURES.get(status).apply(detail)
                : new NamingException(detail);
    }

    static String address(String name, Map<String, Object> reply) throws NamingException {
        if (!(reply.get("address") instanceof String)) {
            throw new NamingException("the router gave no address for `" + name + "`");
        }
        return (String) reply.get("address");
    }

    static boolean isTemporary(String address) {
        return address != null && address.startsWith("tmp$");
    }

    static Object destination(String name, String type, String address) throws NamingException {
        switch (type + (isTemporary(address) ? " temporary" : "")) {
            case "queue":
                return new JmsQueue(address);
            case "queue temporary":
                return new JmsTemporaryQueue(address);
            case "topic":
                return new JmsTopic(address);
            case "topic temporary":
                return new JmsTemporaryTopic(address);
            default:
                throw new NamingException("`" + name + "` is of the unknown type `" + type
                        + "`; use the provider jar that came with the router");
        }
    }

    static Object factory(String name, String advertised, String url) throws NamingException {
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
