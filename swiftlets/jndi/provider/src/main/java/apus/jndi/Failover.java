package apus.jndi;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import javax.naming.CommunicationException;
import javax.naming.InterruptedNamingException;
import javax.naming.NamingException;
import javax.naming.NamingSecurityException;

/** Runs an operation on the first router of the provider URL that answers. */
final class Failover {
    private static final long RETRY_PAUSE_MILLIS = 100;

    interface Operation<T> {
        T run(Exchange exchange) throws NamingException;
    }

    private Failover() {}

    static <T> T read(Settings settings, Operation<T> operation) throws NamingException {
        return run(settings, operation, true);
    }

    /** A change that was sent may have been made, so it is not sent again. */
    static void change(Settings settings, Operation<?> operation) throws NamingException {
        run(settings, operation, false);
    }

    /** Every router of a list gets its turn, and further turns until the time-out has passed. */
    private static <T> T run(Settings settings, Operation<T> operation, boolean isRepeatable) throws NamingException {
        long deadlineNanos = System.nanoTime() + settings.timeout.toNanos();
        while (true) {
            List<NamingException> failures = new ArrayList<>();
            for (ProviderUrl.Router router : settings.url.routers) {
                Exchange exchange = new Exchange(settings, router);
                try (exchange) {
                    exchange.open();
                    return operation.run(exchange);
                } catch (NamingException failure) {
                    boolean isLost = exchange.isBroken() && !(failure instanceof NamingSecurityException);
                    if (!settings.url.failsOver || !isLost || (exchange.hasAsked() && !isRepeatable)) {
                        throw failure;
                    }
                    failures.add(failure);
                }
            }
            if (System.nanoTime() - deadlineNanos >= 0) {
                NamingException error = new CommunicationException(
                        failures.stream().map(NamingException::getMessage).collect(Collectors.joining(". Also, ")));
                failures.forEach(error::addSuppressed);
                throw error;
            }
            pause();
        }
    }

    private static void pause() throws NamingException {
        try {
            Thread.sleep(RETRY_PAUSE_MILLIS);
        } catch (InterruptedException interruption) {
            Thread.currentThread().interrupt();
            throw new InterruptedNamingException("interrupted while waiting for a router of the failover list");
        }
    }
}
