package apus.jndi;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertThrowsExactly;

import java.util.Map;
import javax.naming.ConfigurationException;
import javax.naming.NamingException;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.policy.JmsDefaultPrefetchPolicy;
import org.junit.jupiter.api.Test;

class RepliesTest {
    private static final Map<String, Object> FACTORY =
            Map.of("status", 200, "type", "connection-factory", "address", "amqp://hq:5672?jms.clientID=billing");

    private static Object resolve(String providerUrl, Map<String, Object> reply) throws NamingException {
        ProviderUrl url = new ProviderUrl(providerUrl);
        return Replies.toObject("x", reply, advertised -> url.forFactory(advertised, false));
    }

    @Test
    void aFactoryHasTheRoutersOptionsAndTheApplications() throws NamingException {
        JmsConnectionFactory factory = (JmsConnectionFactory) resolve("amqp://shop?jms.prefetchPolicy.all=3", FACTORY);
        assertEquals("amqp://hq:5672", factory.getRemoteURI());
        assertEquals("billing", factory.getClientID());
        assertEquals(3, ((JmsDefaultPrefetchPolicy) factory.getPrefetchPolicy()).getQueuePrefetch());
    }

    @Test
    void aMisspeltOptionIsAConfigurationError() {
        assertThrows(ConfigurationException.class, () -> resolve("amqp://shop?jms.prefech=3", FACTORY));
    }

    @Test
    void aReplyThatIsNotUnderstoodNeverBecomesAnObject() {
        assertThrowsExactly(NamingException.class, () -> resolve("amqp://shop", Map.of()));
        assertThrowsExactly(NamingException.class, () -> resolve("amqp://shop", Map.of("status", 200)));
        assertThrowsExactly(NamingException.class,
                () -> resolve("amqp://shop", Map.of("status", 200, "type", "stream", "address", "x")));
    }
}
