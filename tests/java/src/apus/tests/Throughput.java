package apus.tests;

import jakarta.jms.BytesMessage;
import jakarta.jms.CompletionListener;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.Scanner;
import java.util.concurrent.Semaphore;
import javax.naming.InitialContext;

/**
 * For each line of input, sends persistent messages of 1 KiB for that many seconds and receives them on a second
 * connection. It answers with their number and the nanoseconds that it took.
 */
public final class Throughput implements CompletionListener {
    private static final int WINDOW = 1000;
    private static final byte[] FILLING = new byte[1024 - Integer.BYTES];

    private final Semaphore window = new Semaphore(WINDOW);
    private final Semaphore arrivals = new Semaphore(0);
    private int sent;
    private int received;

    private Throughput() {}

    public static void main(String[] arguments) throws Exception {
        ConnectionFactory factory = (ConnectionFactory) new InitialContext().lookup("ConnectionFactory");
        try (Connection sending = factory.createConnection();
                Connection receiving = factory.createConnection()) {
            Throughput run = new Throughput();
            Session session = sending.createSession();
            Destination queue = session.createQueue(System.getProperty("queue"));
            receiving.createSession().createConsumer(queue).setMessageListener(run::receive);
            receiving.start();
            MessageProducer producer = session.createProducer(queue);
            for (Scanner input = Program.input(); input.hasNextLong(); ) {
                run.send(session, producer, input.nextLong());
            }
        }
    }

    private void send(Session session, MessageProducer producer, long seconds) throws Exception {
        long start = System.nanoTime();
        int before = sent;
        while (System.nanoTime() - start < seconds * 1_000_000_000) {
            BytesMessage message = session.createBytesMessage();
            message.writeInt(sent++);
            message.writeBytes(FILLING);
            window.acquire();
            producer.send(message, this);
        }
        window.acquire(WINDOW);
        window.release(WINDOW);
        arrivals.acquire(sent - before);
        Program.report("answer", sent - before, System.nanoTime() - start);
    }

    private void receive(Message message) {
        try {
            if (((BytesMessage) message).readInt() != received++) {
                throw new JMSException("a message is lost, repeated or out of order");
            }
            arrivals.release();
        } catch (JMSException failure) {
            onException(message, failure);
        }
    }

    @Override
    public void onCompletion(Message message) {
        window.release();
    }

    @Override
    public void onException(Message message, Exception failure) {
        failure.printStackTrace();
        Runtime.getRuntime().halt(1);
    }
}
