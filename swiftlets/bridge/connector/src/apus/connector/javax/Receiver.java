package apus.connector.javax;

import apus.connector.Failure;
import apus.connector.Frame;
import apus.connector.Router;
import apus.connector.Watchdog;
import java.util.Objects;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import javax.jms.JMSException;
import javax.jms.JMSSecurityException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;

/** One consumer. It receives only within the router's credit, and commits only what the router has accepted. */
final class Receiver {
    private static final long POLL_MILLIS = 100;
    /** A new consumer's first message may still be on its way when {@code receiveNoWait} looks. */
    private static final long WARM_UP_MILLIS = 300;
    /** Without credit for so long, it closes the consumer, which returns what the provider has prefetched. */
    private static final long LINGER_MILLIS = 500;
    /** Not every provider tells a consumer that its queue is gone, so an idle one is made anew. */
    private static final long RENEW_MILLIS = 5000;
    private static final long ROLLBACK_PAUSE_MILLIS = 50;
    private static final AtomicLong DELIVERIES = new AtomicLong();

    private final Router router;
    private final Provider provider;
    private final Watchdog watchdog;
    private final Conversion conversion;
    private final long number;
    private final String selector;
    private final BlockingQueue<Frame> requests = new LinkedBlockingQueue<>();
    private final Batch batch = new Batch();
    private final Rejects rejects;
    private Session session;
    private MessageConsumer consumer;
    /** The selector that the consumer was made with. */
    private String narrowed;
    private boolean isWarm;
    private long lastActiveNanos;
    private long credit;
    private boolean isDraining;
    private boolean isClosing;

    Receiver(Router router, Provider provider, Watchdog watchdog, Conversion conversion, long number, String selector) {
        this.router = router;
        this.provider = provider;
        this.watchdog = watchdog;
        this.conversion = conversion;
        this.number = number;
        this.selector = selector;
        rejects = new Rejects(provider.isTopic);
    }

    void add(Frame request) {
        requests.add(request);
    }

    void run() {
        watchdog.busy("opening a consumer");
        try {
            session = provider.session(true);
            open();
            router.tell("consumer-open", number);
            while (!isClosing) {
                watchdog.busy("receiving");
                step();
            }
            provider.close(session);
        } catch (JMSException | InterruptedException | RuntimeException error) {
            provider.close(session);
            router.tell("consumer-failed", number, Provider.describe(error), error instanceof JMSSecurityException);
        }
        watchdog.idle();
    }

    private void step() throws JMSException, InterruptedException {
        boolean canReceive = credit > 0 && batch.hasRoom() && !rejects.isFull();
        if (requests.isEmpty() && canReceive && receive()) {
            return;
        }
        boolean isBlocked = !batch.isWaiting() && (!batch.hasRoom() || rejects.isFull());
        if (isDraining && (credit == 0 || isBlocked)) {
            drained();
        }
        Frame request = requests.poll(canReceive ? 0 : POLL_MILLIS, TimeUnit.MILLISECONDS);
        if (request != null) {
            obey(request);
            settle();
        } else if (batch.isEmpty() && !provider.isTopic) {
            long idleMillis = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - lastActiveNanos);
            if (idleMillis > (credit > 0 ? RENEW_MILLIS : LINGER_MILLIS)) {
                closeConsumer();
            }
        }
    }

    private void obey(Frame request) {
        switch (request.name()) {
            case "fetch":
                credit += request.number(1);
                break;
            case "drain":
                isDraining = true;
                break;
            case "accept":
                batch.accept(request.number(1));
                break;
            case "set-aside":
                reject(request.number(1), batch.withdraw(request.number(1)));
                break;
            case "roll-back":
                rollBack(request.number(1));
                break;
            default:
                isClosing = true;
        }
    }

    /** Returns whether there was a message. */
    private boolean receive() throws JMSException, InterruptedException {
        if (batch.isEmpty() && !Objects.equals(narrowed, rejects.narrow(selector))) {
            closeConsumer();
        }
        if (consumer == null) {
            open();
        }
        Message message = consumer.receive(!isDraining ? POLL_MILLIS : isWarm ? 1 : WARM_UP_MILLIS);
        isWarm = true;
        if (message == null) {
            if (isDraining) {
                drained();
            }
            return false;
        }
        lastActiveNanos = System.nanoTime();
        while (message != null) {
            String id = Objects.requireNonNullElse(message.getJMSMessageID(), "");
            if (!batch.skip(id)) {
                deliver(DELIVERIES.incrementAndGet(), id, message);
            }
            message = credit > 0 && batch.hasRoom() ? consumer.receiveNoWait() : null;
        }
        batch.seal();
        router.tell("batch-end", number);
        settle();
        return true;
    }

    private void deliver(long delivery, String id, Message message) {
        if (!id.isEmpty() && rejects.isRepeat(id)) {
            reject(delivery, id);
            return;
        }
        credit--;
        try {
            router.tell("delivered", number, delivery, conversion.fromJms(message));
            batch.deliver(delivery, id);
        } catch (Failure failure) {
            router.tell("unconvertible", number, delivery, "message " + id + ": " + failure.getMessage());
            reject(delivery, id);
        }
    }

    private void reject(long delivery, String id) {
        if (id != null) {
            rejects.add(delivery, id);
            batch.reject();
        }
    }

    private void rollBack(long delivery) {
        String id = batch.withdraw(delivery);
        if (id == null) {
            rejects.release(delivery);
        } else {
            rejects.addRefused(delivery, id);
            batch.reject();
        }
    }

    private void settle() throws JMSException, InterruptedException {
        if (!batch.isDecided()) {
            return;
        }
        if (!batch.hasReject()) {
            session.commit();
            batch.committed();
        } else if (rejects.mustPassOver()) {
            batch.unseal();
        } else {
            session.rollback();
            batch.rolledBack();
            // A subscriber stays, as some providers count redeliveries only for as long as it does.
            if (!provider.isTopic) {
                closeConsumer();
            }
            Thread.sleep(ROLLBACK_PAUSE_MILLIS);
        }
    }

    private void drained() {
        credit = 0;
        isDraining = false;
        router.tell("drained", number);
    }

    private void open() throws JMSException {
        narrowed = rejects.narrow(selector);
        consumer = provider.consumer(session, narrowed);
        isWarm = false;
        lastActiveNanos = System.nanoTime();
    }

    private void closeConsumer() throws JMSException {
        if (consumer != null) {
            consumer.close();
            consumer = null;
        }
    }
}
