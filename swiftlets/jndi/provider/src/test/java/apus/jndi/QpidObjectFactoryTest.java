package apus.jndi;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import java.util.Hashtable;
import java.util.Map;
import javax.naming.Context;
import javax.naming.Reference;
import javax.naming.StringRefAddr;
import javax.naming.spi.NamingManager;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTemporaryQueue;
import org.apache.qpid.jms.JmsTopic;
import org.junit.jupiter.api.Test;

class QpidObjectFactoryTest {
    private static Object resolve(Class<?> type, String key, String value) throws Exception {
        return NamingManager.getObjectInstance(new Reference(type.getName(), new StringRefAddr(key, value)), null, null,
                new Hashtable<>(Map.of(Context.OBJECT_FACTORIES, QpidObjectFactory.class.getName())));
    }

    @Test
    void aReferenceWithoutAFactoryBecomesItsObject() throws Exception {
        assertEquals(new JmsQueue("orders@hq"), resolve(JmsQueue.class, "address", "orders@hq"));
        assertEquals(new JmsTopic("news"), resolve(JmsTopic.class, "address", "news"));
        Object factory = resolve(JmsConnectionFactory.class, "remoteURI", "amqp://hq:1?jms.clientID=till");
        assertEquals("amqp://hq:1", ((JmsConnectionFactory) factory).getRemoteURI());
        assertEquals("till", ((JmsConnectionFactory) factory).getClientID());
    }

    @Test
    void allElseIsLeftAlone() throws Exception {
        assertEquals(Reference.class, resolve(JmsTemporaryQueue.class, "address", "x").getClass());
        assertNull(new QpidObjectFactory().getObjectInstance(new Reference(null), null, null, null));
        assertNull(new QpidObjectFactory().getObjectInstance("text", null, null, null));
        assertNull(new QpidObjectFactory().getObjectInstance(null, null, null, null));
    }
}
