package apus.jndi;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import javax.naming.ConfigurationException;
import javax.naming.NamingException;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.policy.JmsDefaultPrefetchPolicy;
import org.junit.jupiter.api.Test;

class FactoryUrlTest {
    private static final String HOME = "amqp://home:2";
    private static final String LIST = "Failover:(amqp://a?amqp.vhost=x, amqp://b:1)?failover.k=1";
    private static final String TLS = "amqps://proxy?transport.verifyHost=true";

    private static String url(String providerUrl, String name, String advertised) throws NamingException {
        ProviderUrl provider = new ProviderUrl(providerUrl);
        FactoryUrl url = new FactoryUrl(provider, provider.routers.get(0), name, advertised);
        return url.build(url.dependsOnHome() ? HOME : null);
    }

    @Test
    void aFactoryHasTheRoutersOptionsAndTheApplicationsWhichWin() throws NamingException {
        String advertised = "amqp://hq:5672?jms.clientID=billing&jms.prefetchPolicy.all=9";
        String url = url("amqp://shop?jms.prefetchPolicy.all=3", "x", advertised);

        JmsConnectionFactory factory = (JmsConnectionFactory) Replies.factory("x", advertised, url);

        assertEquals("amqp://hq:5672", factory.getRemoteURI());
        assertEquals("billing", factory.getClientID());
        assertEquals(3, ((JmsDefaultPrefetchPolicy) factory.getPrefetchPolicy()).getQueuePrefetch());
    }

    @Test
    void optionsForAConnectionGoInsideAListAndThoseForJmsOutside() throws NamingException {
        assertEquals("amqp://c?x=1&jms.k=1", url("amqp://a?jms.k=1", "x", "amqp://c?x=1"));
        assertEquals("failover:(amqp://c?x=1&amqp.k=2,amqp://d?amqp.k=2)?failover.k=3&jms.k=1",
                url("amqp://a?jms.k=1&amqp.k=2", "x", "failover:(amqp://c?x=1,amqp://d)?failover.k=3"));
    }

    @Test
    void theAskedRoutersFactoryFailsOverToTheWholeList() throws NamingException {
        assertEquals("failover:(amqp://a:5672?amqp.k=y&amqp.vhost=x,amqp://b:1?amqp.k=y)?jms.clientID=c&failover.k=1",
                url(LIST, "x", HOME + "?amqp.k=y&jms.clientID=c"));
    }

    @Test
    void aFactoryThatSaysWhereItLeadsKeepsToThatUnderFailover() throws NamingException {
        assertEquals("failover:(amqp://home:2)?jms.clientID=c&failover.k=1",
                url(LIST, "x@home", HOME + "?jms.clientID=c"));
        assertEquals("failover:(amqp://c?amqp.vhost=y)?failover.k=1", url(LIST, "x", "amqp://c?amqp.vhost=y"));
        assertEquals("failover:(amqp://home:2,amqp://c)?failover.k=1",
                url(LIST, "x", "failover:(" + HOME + ",amqp://c)"));
    }

    @Test
    void aFactoryFoundOverTlsUsesTlsOrIsRefused() throws NamingException {
        assertEquals("amqps://proxy:5671?transport.verifyHost=true&jms.k=1", url(TLS, "x", HOME + "?jms.k=1"));
        assertEquals("failover:(amqps://proxy:5671?transport.verifyHost=true,amqps://c?transport.verifyHost=true)",
                url(TLS, "x", "failover:(" + HOME + ",amqps://c)"));
        assertEquals("failover:(amqps://c?transport.verifyHost=true)", url("failover:(" + TLS + ")", "x", "amqps://c"));
        assertThrows(ConfigurationException.class, () -> url(TLS, "x", "amqp://c"));
        assertThrows(ConfigurationException.class, () -> url(TLS, "x", "failover:(amqps://c,amqp://d)"));
    }
}
