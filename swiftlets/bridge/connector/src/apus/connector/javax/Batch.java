package apus.connector.javax;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The messages in a consumer's open transaction. JMS settles them all together, and the router one by one. */
final class Batch {
    private static final int MAX_UNSETTLED = 100;
    private static final int MAX_SAFE = 10_000;

    /** The provider's message ids, by delivery. */
    private final Map<Long, String> unsettled = new HashMap<>();
    private final List<String> accepted = new ArrayList<>();
    /** The router has these, though they were rolled back along with another. */
    private final Set<String> safe = new LinkedHashSet<>();
    private boolean hasReject;
    /** Nothing is added while the router answers, or the commit would never come. */
    private boolean isSealed;

    void deliver(long delivery, String id) {
        unsettled.put(delivery, id);
        isSealed |= unsettled.size() == MAX_UNSETTLED;
    }

    /** Takes the message as accepted if the router has it already. */
    boolean skip(String id) {
        boolean isSafe = !id.isEmpty() && safe.contains(id);
        if (isSafe) {
            accepted.add(id);
            isSealed = true;
        }
        return isSafe;
    }

    void accept(long delivery) {
        String id = unsettled.remove(delivery);
        if (id != null) {
            accepted.add(id);
        }
    }

    /** Returns the message's id, or null if the delivery is not waiting here. */
    String withdraw(long delivery) {
        return unsettled.remove(delivery);
    }

    void reject() {
        hasReject = true;
        isSealed = true;
    }

    boolean hasRoom() {
        return !isSealed && accepted.size() < MAX_SAFE;
    }

    boolean isWaiting() {
        return !unsettled.isEmpty();
    }

    boolean isDecided() {
        return isSealed && unsettled.isEmpty();
    }

    boolean isEmpty() {
        return unsettled.isEmpty() && accepted.isEmpty() && !hasReject;
    }

    boolean hasReject() {
        return hasReject;
    }

    void seal() {
        isSealed = true;
    }

    /** Goes on in the same transaction. */
    void unseal() {
        isSealed = false;
    }

    void committed() {
        accepted.forEach(safe::remove);
        clear();
    }

    void rolledBack() {
        safe.addAll(accepted);
        while (safe.size() > MAX_SAFE) {
            safe.remove(safe.iterator().next());
        }
        clear();
    }

    private void clear() {
        accepted.clear();
        hasReject = false;
        isSealed = false;
    }
}
