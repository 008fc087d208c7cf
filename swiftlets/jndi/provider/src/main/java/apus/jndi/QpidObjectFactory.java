package apus.jndi;

import java.util.Hashtable;
import java.util.Set;
import javax.naming.Context;
import javax.naming.Name;
import javax.naming.Reference;
import javax.naming.spi.ObjectFactory;
import org.apache.qpid.jms.jndi.JNDIReferenceFactory;

/**
 * Turns LDAP references that have no {@code javaFactory} into Qpid JMS objects. Newer JDKs ignore a
 * factory that a directory names, but use one that the application names in jndi.properties:
 *
 * <pre>
 * java.naming.factory.object=apus.jndi.QpidObjectFactory
 * </pre>
 */
public final class QpidObjectFactory implements ObjectFactory {
    /** Qpid's own factory loads any class that an entry names. */
    private static final Set<String> CLASSES = Set.of(
            "org.apache.qpid.jms.JmsQueue", "org.apache.qpid.jms.JmsTopic", "org.apache.qpid.jms.JmsConnectionFactory");

    /** JNDI calls this. */
    public QpidObjectFactory() {}

    /** Returns null for all but a queue, topic or connection factory, which leaves it to other factories. */
    @Override
    public Object getObjectInstance(Object object, Name name, Context context, Hashtable<?, ?> environment)
            throws Exception {
        if (!(object instanceof Reference) || !CLASSES.contains(String.valueOf(((Reference) object).getClassName()))) {
            return null;
        }
        return new JNDIReferenceFactory().getObjectInstance(object, name, context, environment);
    }
}
