import java.lang.reflect.Proxy;
import java.net.URI;
import java.util.Hashtable;
import javax.jms.Connection;
import javax.jms.ConnectionFactory;
import javax.jms.JMSException;
import javax.jms.Session;
import javax.naming.Context;
import javax.naming.spi.InitialContextFactory;
import org.objectweb.joram.client.jms.tcp.TcpConnectionFactory;

/** Stands in for JORAM's JNDI server: binds its connection factory, and its destinations as ActiveMQ would. */
public final class Names implements InitialContextFactory {
    @Override
    public Context getInitialContext(Hashtable<?, ?> environment) {
        URI url = URI.create((String) environment.get(Context.PROVIDER_URL));
        ConnectionFactory factory = TcpConnectionFactory.create(url.getHost(), url.getPort());
        return (Context) Proxy.newProxyInstance(getClass().getClassLoader(), new Class<?>[] {Context.class},
                (proxy, method, arguments) -> lookup(factory, (String) arguments[0]));
    }

    private static Object lookup(ConnectionFactory factory, String name) throws JMSException {
        String[] path = name.split("/");
        if (path.length == 1) {
            return factory;
        }
        try (Connection connection = factory.createConnection()) {
            Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            return path[0].equals("dynamicTopics") ? session.createTopic(path[1]) : session.createQueue(path[1]);
        }
    }
}
