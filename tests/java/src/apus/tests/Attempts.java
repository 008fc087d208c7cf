package apus.tests;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.Scanner;

/** Tries each {@code OPERATION NAME} on standard input, all on one connection, and reports how it ends. */
public final class Attempts {
    private Attempts() {}

    public static void main(String[] arguments) throws Exception {
        Program.connected((connection, destination) -> {
            for (Scanner input = Program.input(); input.hasNext(); ) {
                try {
                    attempt(connection, input.next(), input.next());
                    Program.report("answer", "done", "");
                } catch (JMSException error) {
                    Program.report("answer", error.getClass().getSimpleName(), error.getMessage());
                }
            }
        });
    }

    private static void attempt(Connection connection, String operation, String name) throws JMSException {
        int mode = operation.equals("transact") ? Session.SESSION_TRANSACTED : Session.AUTO_ACKNOWLEDGE;
        try (Session session = connection.createSession(mode)) {
            switch (operation) {
                case "send":
                case "transact":
                    session.createProducer(session.createQueue(name)).send(session.createTextMessage(operation));
                    break;
                case "relay":
                    session.createProducer(null).send(session.createQueue(name), Samples.ofSize(session, 0, 10_000));
                    break;
                case "delay":
                    MessageProducer producer = session.createProducer(session.createQueue(name));
                    producer.setDeliveryDelay(60_000);
                    producer.send(session.createTextMessage(operation));
                    break;
                case "consume":
                    session.createConsumer(session.createQueue(name));
                    break;
                case "select":
                    session.createConsumer(session.createQueue(name), "amount > 100");
                    break;
                case "browse":
                    session.createBrowser(session.createQueue(name)).getEnumeration().hasMoreElements();
                    break;
                case "subscribe-durably":
                    session.createDurableConsumer(session.createTopic(name), "subscription");
                    break;
                case "subscribe-shared":
                    session.createSharedConsumer(session.createTopic(name), "subscription");
                    break;
                case "make-temporary":
                    session.createTemporaryTopic();
                    break;
                case "unsubscribe":
                    session.unsubscribe(name);
                    break;
                default:
                    throw new IllegalArgumentException("unknown operation " + operation);
            }
        }
    }
}
