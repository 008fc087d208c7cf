package apus.tests;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.time.Duration;
import java.util.concurrent.Future;

/**
 * Sends persistent messages: {@code count} of them, or without it until standard input ends. They are
 * of {@code bytes} each, or without it of every kind. A send that fails is in doubt and not repeated.
 */
public final class Producer {
    private static final int PRIORITY = 7;
    private static final long LIFETIME_MILLIS = Duration.ofDays(1).toMillis();

    private final Integer count = Integer.getInteger("count");
    private final Integer bytes = Integer.getInteger("bytes");
    private final Future<Void> endOfInput = Program.endOfInput();
    private int next;

    private Producer() {}

    public static void main(String[] arguments) throws Exception {
        Program.connected(new Producer()::send);
    }

    private void send(Connection connection, Destination destination) throws JMSException {
        Session session = connection.createSession();
        MessageProducer producer = session.createProducer(destination);
        while (count == null ? !endOfInput.isDone() : next < count) {
            Message message = bytes == null ? Samples.varied(session, next) : Samples.ofSize(session, next, bytes);
            int number = next++;
            try {
                producer.send(message, DeliveryMode.PERSISTENT, PRIORITY, LIFETIME_MILLIS);
            } catch (JMSException error) {
                Program.report("in-doubt", number);
                throw error;
            }
            Program.report("confirmed", number, Samples.describe(message));
        }
    }
}
