package apus.tests;

import jakarta.jms.ConnectionFactory;
import javax.naming.NamingException;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.support.destination.JndiDestinationResolver;
import org.springframework.jndi.JndiLocatorDelegate;

/** What the Spring programs share. They find everything through jndi.properties. */
final class SpringBeans {
    private SpringBeans() {}

    /** As with {@code <jee:jndi-lookup>}, this tries the name under java:comp/env first. */
    static ConnectionFactory factory() throws NamingException {
        return JndiLocatorDelegate.createDefaultResourceRefLocator()
                .lookup("ConnectionFactory", ConnectionFactory.class);
    }

    static JmsTemplate template(ConnectionFactory factory, String destination) {
        JmsTemplate template = new JmsTemplate(factory);
        template.setDestinationResolver(new JndiDestinationResolver());
        template.setDefaultDestinationName(destination);
        return template;
    }
}
