package apus.connector.javax;

import apus.connector.AllowedClasses;
import apus.connector.Failure;
import apus.connector.Frame;
import apus.connector.Router;
import apus.connector.Settings;
import apus.connector.Watchdog;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import javax.jms.InvalidDestinationException;
import javax.jms.JMSException;
import javax.jms.Session;

/** Hands each request to the thread whose session it concerns, so that none waits for another. */
public final class Dispatcher {
    private final Router router;
    private final Settings settings;
    private final Provider provider;
    private final Watchdog watchdog;
    private final Conversion conversion;
    private final Sender sender;
    private final Browsers browsers;
    private final Map<Long, Receiver> receivers = new ConcurrentHashMap<>();
    private final ExecutorService sending = Executors.newSingleThreadExecutor();
    private final ExecutorService browsing = Executors.newSingleThreadExecutor();
    private final ExecutorService receiving;

    private Dispatcher(Router router, Settings settings, Object factory, Object destination) throws Failure {
        this.router = router;
        this.settings = settings;
        conversion = new Conversion(new AllowedClasses(settings), settings.maxMessageBytes);
        provider = new Provider(router, settings, factory, destination);
        watchdog = new Watchdog(router, settings.timeoutMillis);
        sender = new Sender(router, provider, watchdog, conversion);
        browsers = new Browsers(router, provider, watchdog, conversion);
        // A subscription must be free of one consumer before it gets the next, or is deleted.
        receiving = provider.isTopic ? Executors.newSingleThreadExecutor() : Executors.newCachedThreadPool();
    }

    /** Returns when the router has asked to close, and that is done. */
    public static void serve(Router router, Settings settings, Object factory, Object destination)
            throws Failure, InterruptedException {
        Dispatcher dispatcher = new Dispatcher(router, settings, factory, destination);
        router.tell("connected", dispatcher.provider.isTopic);
        Frame request;
        while (!(request = router.next()).name().equals("close")) {
            dispatcher.dispatch(request);
        }
        dispatcher.close(request);
    }

    private void dispatch(Frame request) {
        switch (request.name()) {
            case "open-producer":
            case "send":
                sender.add(request);
                sending.execute(sender::work);
                break;
            case "browse":
                browsing.execute(() -> browsers.browse(request.number(0), request.text(2), request.number(1)));
                break;
            case "close-browser":
                browsing.execute(() -> browsers.close(request.number(0)));
                break;
            case "unsubscribe":
                receiving.execute(this::unsubscribe);
                break;
            case "open-consumer":
                openConsumer(request.number(0), request.text(1));
                break;
            default:
                Receiver receiver = receivers.get(request.number(0));
                if (receiver != null) {
                    receiver.add(request);
                }
        }
    }

    private void openConsumer(long number, String selector) {
        Receiver receiver = new Receiver(router, provider, watchdog, conversion, number, selector);
        receivers.put(number, receiver);
        receiving.execute(() -> {
            receiver.run();
            receivers.remove(number);
        });
    }

    private void unsubscribe() {
        String cause = null;
        Session session = null;
        watchdog.busy("unsubscribing");
        try {
            session = provider.session(false);
            session.unsubscribe(settings.subscription);
        } catch (InvalidDestinationException noSuchSubscription) {
            // That is what was wanted.
        } catch (JMSException | RuntimeException error) {
            cause = Provider.describe(error);
        }
        provider.close(session);
        watchdog.idle();
        router.tell("unsubscribed", cause);
    }

    private void close(Frame request) throws Failure, InterruptedException {
        receivers.values().forEach(receiver -> receiver.add(request));
        watchdog.busy("closing the connection");
        for (ExecutorService threads : List.of(sending, browsing, receiving)) {
            threads.shutdown();
            threads.awaitTermination(settings.timeoutMillis, TimeUnit.MILLISECONDS);
        }
        try {
            provider.close();
        } catch (JMSException error) {
            throw new Failure("cannot close the connection", error);
        }
    }
}
