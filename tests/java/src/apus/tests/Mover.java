package apus.tests;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.concurrent.Future;

/**
 * Until standard input ends, moves texts to the queue {@code queue} and the topic {@code topic}, a few
 * in each transaction. The copies have new ids, so duplicate detection cannot hide a repeat, and each
 * ends in the number of its transaction.
 */
public final class Mover {
    private static final long POLL_MILLIS = 200;
    private static final int LARGEST_BATCH = 4;

    private final Future<Void> endOfInput = Program.endOfInput();
    private int transaction;

    private Mover() {}

    public static void main(String[] arguments) throws Exception {
        Program.connected(new Mover()::move);
    }

    private void move(Connection connection, Destination source) throws JMSException {
        Session session = connection.createSession(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(source);
        MessageProducer toQueue = session.createProducer(session.createQueue(System.getProperty("queue")));
        MessageProducer toTopic = session.createProducer(session.createTopic(System.getProperty("topic")));
        while (!endOfInput.isDone()) {
            transaction++;
            int moved = 0;
            for (Message message; moved <= transaction % LARGEST_BATCH
                    && (message = consumer.receive(POLL_MILLIS)) != null; moved++) {
                String text = message.getBody(String.class) + "/" + transaction;
                toQueue.send(session.createTextMessage(text));
                toTopic.send(session.createTextMessage(text));
            }
            if (moved > 0) {
                session.commit();
                Program.report("committed", transaction);
            }
        }
    }
}
