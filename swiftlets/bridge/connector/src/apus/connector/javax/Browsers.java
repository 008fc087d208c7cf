package apus.connector.javax;

import apus.connector.Failure;
import apus.connector.Router;
import apus.connector.Watchdog;
import java.util.Enumeration;
import java.util.HashMap;
import java.util.Map;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.Session;

/** The open queue browsers, each in a session of its own. */
final class Browsers {
    private final Router router;
    private final Provider provider;
    private final Watchdog watchdog;
    private final Conversion conversion;
    private final Map<Long, Session> sessions = new HashMap<>();
    private final Map<Long, Enumeration<?>> positions = new HashMap<>();

    Browsers(Router router, Provider provider, Watchdog watchdog, Conversion conversion) {
        this.router = router;
        this.provider = provider;
        this.watchdog = watchdog;
        this.conversion = conversion;
    }

    void browse(long browser, String selector, long count) {
        String cause = null;
        watchdog.busy("browsing");
        try {
            if (!positions.containsKey(browser)) {
                Session session = sessions.containsKey(browser) ? sessions.get(browser) : provider.session(false);
                sessions.put(browser, session);
                positions.put(browser, session.createBrowser(provider.queue(), selector).getEnumeration());
            }
            Enumeration<?> messages = positions.get(browser);
            for (long left = count; left > 0 && messages.hasMoreElements(); watchdog.busy("browsing")) {
                left -= show(browser, (Message) messages.nextElement()) ? 1 : 0;
            }
        } catch (JMSException | RuntimeException error) {
            cause = "cannot browse: " + Provider.describe(error);
        }
        watchdog.idle();
        router.tell("browse-done", browser, cause);
    }

    void close(long browser) {
        watchdog.busy("closing a browser");
        positions.remove(browser);
        provider.close(sessions.remove(browser));
        watchdog.idle();
    }

    /** What no consumer could get is left out. */
    private boolean show(long browser, Message message) {
        try {
            router.tell("browsed", browser, conversion.fromJms(message));
            return true;
        } catch (Failure unconvertible) {
            return false;
        }
    }
}
