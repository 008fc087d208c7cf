package apus.tests;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.Message;
import jakarta.jms.Session;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.DefaultMessageListenerContainer;
import org.springframework.jms.listener.SessionAwareMessageListener;
import org.springframework.jms.support.destination.JndiDestinationResolver;

/**
 * Until standard input ends, a transacted container sends each text on to {@code onward}, under a new
 * id. Some fail once after that send, which would repeat them if it were no part of the transaction.
 */
public final class SpringListener {
    private static final int FAILING_EVERY = 50;

    private SpringListener() {}

    public static void main(String[] arguments) throws Exception {
        ConnectionFactory factory = SpringBeans.factory();
        JmsTemplate onward = SpringBeans.template(factory, System.getProperty("onward"));
        onward.setSessionTransacted(true);
        Set<String> failed = ConcurrentHashMap.newKeySet();

        DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();
        container.setConnectionFactory(factory);
        container.setDestinationResolver(new JndiDestinationResolver());
        container.setDestinationName(System.getProperty("destination"));
        container.setSessionTransacted(true);
        container.setConcurrentConsumers(2);
        container.setRecoveryInterval(100);
        container.setErrorHandler(error -> Program.report("failed", error.getMessage()));
        container.setMessageListener((SessionAwareMessageListener<Message>) (Message message, Session session) -> {
            String text = message.getBody(String.class);
            onward.convertAndSend(text);
            if (Integer.parseInt(text) % FAILING_EVERY == 0 && failed.add(text)) {
                throw new IllegalStateException("on purpose");
            }
            Program.report("handled", text);
        });
        container.afterPropertiesSet();
        container.start();
        Program.endOfInput().get();
        container.shutdown();
    }
}
