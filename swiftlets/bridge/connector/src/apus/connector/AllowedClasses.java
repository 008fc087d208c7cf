package apus.connector;

import java.io.ObjectInputFilter;
import java.io.ObjectInputFilter.Status;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;

/**
 * Guards the bodies of object messages, which JMS lets nobody read or write but as objects.
 *
 * <p>The provider makes its own streams, so the filter has to be the JVM's. It acts only inside
 * {@link #deserialize}, as some providers and directories use serialization for themselves.
 */
public final class AllowedClasses {
    private static final int MAX_DEPTH = 100;

    private final boolean isEmpty;
    /** Set during {@link #deserialize}, and collects what was refused. */
    private final ThreadLocal<List<String>> refusals = new ThreadLocal<>();

    public AllowedClasses(Settings settings) throws Failure {
        isEmpty = settings.allowedClasses.isEmpty();
        if (isEmpty) {
            return;
        }
        long maxArray = Math.min(settings.maxMessageBytes, Integer.MAX_VALUE);
        String limits = "maxdepth=" + MAX_DEPTH + ";maxarray=" + maxArray + ";";
        try {
            ObjectInputFilter allowed =
                    ObjectInputFilter.Config.createFilter(limits + String.join(";", settings.allowedClasses) + ";!*");
            ObjectInputFilter.Config.setSerialFilter(found -> check(allowed, found));
        } catch (IllegalArgumentException | IllegalStateException error) {
            throw new Failure("cannot apply `allowed-classes`", error);
        }
    }

    public Object deserialize(Callable<Object> reading) throws Failure {
        if (isEmpty) {
            throw new Failure("it is an object message, and `allowed-classes` is empty");
        }
        List<String> refused = new ArrayList<>();
        refusals.set(refused);
        try {
            return reading.call();
        } catch (Exception | LinkageError error) {
            throw refused.isEmpty()
                    ? new Failure("cannot deserialize its object", error)
                    : new Failure("its object " + refused.get(0));
        } finally {
            refusals.remove();
        }
    }

    private Status check(ObjectInputFilter allowed, ObjectInputFilter.FilterInfo found) {
        List<String> refused = refusals.get();
        Status status = refused == null ? Status.UNDECIDED : allowed.checkInput(found);
        if (status == Status.REJECTED) {
            Class<?> type = found.serialClass();
            refused.add(type == null || found.depth() > MAX_DEPTH
                    ? "is nested more than " + MAX_DEPTH + " deep"
                    : "needs " + type.getTypeName() + ", which `allowed-classes` does not allow");
        }
        return status;
    }
}
