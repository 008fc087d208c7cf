package apus.tests;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.concurrent.Future;

/**
 * Receives until standard input ends. It reports each message before it acknowledges it, so that
 * none is consumed unseen, and acknowledges only the first {@code acknowledge} if that is set.
 */
public final class Consumer {
    private static final long POLL_MILLIS = 200;

    private final Future<Void> endOfInput = Program.endOfInput();
    private int acknowledgements = Integer.getInteger("acknowledge", Integer.MAX_VALUE);
    private int connections;

    private Consumer() {}

    public static void main(String[] arguments) throws Exception {
        Program.connected(new Consumer()::receive);
    }

    private void receive(Connection connection, Destination destination) throws JMSException {
        Session session = connection.createSession(Session.CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(destination);
        Program.report("consuming", ++connections);
        while (!endOfInput.isDone()) {
            Message message = consumer.receive(POLL_MILLIS);
            if (message == null) {
                continue;
            }
            Program.report("received", message.getIntProperty(Samples.NUMBER), Samples.describe(message),
                    message.getJMSRedelivered(), message.getIntProperty("JMSXDeliveryCount"), connections);
            if (acknowledgements-- > 0) {
                message.acknowledge();
            }
        }
    }
}
