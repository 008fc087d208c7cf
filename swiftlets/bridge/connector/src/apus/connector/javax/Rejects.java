package apus.connector.javax;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;

/**
 * Keeps the messages that one consumer has rolled back from blocking the rest, as a provider offers
 * them again at once and before all others.
 *
 * <p>On a queue, the selector leaves a message out until the router's pause for it is over. Changing the
 * selector of a subscription would empty it, so there a message is rolled back a few times in a row, for
 * the provider's redelivery limit to remove it. If it still comes back, it is passed over.
 */
final class Rejects {
    private static final int MAX_LEFT_OUT = 100;
    private static final int MAX_STUBBORN = 10_000;
    private static final int ROLLBACKS_IN_A_ROW = 12;

    private final boolean isSubscription;
    /** The provider's message ids, by delivery. */
    private final Map<Long, String> leftOut = new ConcurrentSkipListMap<>();
    private String lastRefused;
    /** How often each has come back, oldest first. A rollback for one brings back those that were passed over. */
    private final Map<String, Integer> stubborn = new LinkedHashMap<>();
    /** Of the latest. */
    private int rollbacks;

    Rejects(boolean isSubscription) {
        this.isSubscription = isSubscription;
    }

    /** The id of a message that has none is empty. */
    void add(long delivery, String id) {
        if (!isSubscription && !id.isEmpty()) {
            leftOut.put(delivery, id);
        } else {
            rollbacks = stubborn.merge(id, 1, Integer::sum);
            if (stubborn.size() > MAX_STUBBORN) {
                stubborn.remove(stubborn.keySet().iterator().next());
            }
        }
    }

    /** For a message that the router took first and has now returned. Once, that may be no fault of the message. */
    void addRefused(long delivery, String id) {
        if (id.equals(lastRefused)) {
            add(delivery, id);
            CompletableFuture.delayedExecutor(1, TimeUnit.SECONDS).execute(() -> release(delivery));
        }
        lastRefused = id;
    }

    void release(long delivery) {
        leftOut.remove(delivery);
    }

    boolean isFull() {
        return leftOut.size() >= MAX_LEFT_OUT;
    }

    /** The router knows of this message already. */
    boolean isRepeat(String id) {
        return stubborn.containsKey(id);
    }

    boolean mustPassOver() {
        return rollbacks > ROLLBACKS_IN_A_ROW;
    }

    String narrow(String selector) {
        String ids = leftOut.values().stream()
                .map(id -> "'" + id.replace("'", "''") + "'")
                .collect(Collectors.joining(","));
        if (ids.isEmpty()) {
            return selector;
        }
        String others = "(JMSMessageID IS NULL OR JMSMessageID NOT IN (" + ids + "))";
        return selector == null ? others : "(" + selector + ") AND " + others;
    }
}
