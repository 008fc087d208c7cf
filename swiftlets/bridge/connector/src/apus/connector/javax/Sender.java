package apus.connector.javax;

import apus.connector.Failure;
import apus.connector.Frame;
import apus.connector.Router;
import apus.connector.Watchdog;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ConcurrentLinkedQueue;
import javax.jms.JMSException;
import javax.jms.JMSSecurityException;
import javax.jms.MessageFormatException;
import javax.jms.MessageProducer;
import javax.jms.Session;

/** Sends all that has come in one transaction, and confirms it after the commit. */
final class Sender {
    private final Router router;
    private final Provider provider;
    private final Watchdog watchdog;
    private final Conversion conversion;
    private final ConcurrentLinkedQueue<Frame> requests = new ConcurrentLinkedQueue<>();
    private final List<Long> uncommitted = new ArrayList<>();
    private Session session;
    private MessageProducer producer;

    Sender(Router router, Provider provider, Watchdog watchdog, Conversion conversion) {
        this.router = router;
        this.provider = provider;
        this.watchdog = watchdog;
        this.conversion = conversion;
    }

    void add(Frame request) {
        requests.add(request);
    }

    void work() {
        try {
            for (Frame request = requests.poll(); request != null; request = requests.poll()) {
                watchdog.busy("sending; its destination may be full");
                if (request.name().equals("open-producer")) {
                    open();
                } else if (producer != null) {
                    send(request.number(0), (byte[]) request.field(1));
                }
            }
            commit();
        } catch (JMSException | RuntimeException error) {
            close();
            router.tell("producer-failed", Provider.describe(error), error instanceof JMSSecurityException);
        }
        watchdog.idle();
    }

    private void open() throws JMSException {
        close();
        session = provider.session(true);
        producer = provider.producer(session);
        router.tell("producer-open");
    }

    private void send(long number, byte[] encoded) throws JMSException {
        try {
            conversion.toJms(session, encoded).send(producer);
            uncommitted.add(number);
        } catch (Failure | MessageFormatException error) {
            router.tell("refused", number, Provider.describe(error));
        }
    }

    private void commit() throws JMSException {
        if (!uncommitted.isEmpty()) {
            session.commit();
            uncommitted.forEach(number -> router.tell("sent", number));
            uncommitted.clear();
        }
    }

    private void close() {
        provider.close(session);
        session = null;
        producer = null;
        uncommitted.clear();
    }
}
