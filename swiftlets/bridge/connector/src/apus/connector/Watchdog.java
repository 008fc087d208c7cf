package apus.connector;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/** Shows the router that this process lives, and ends it when a call of the provider does not return. */
public final class Watchdog {
    private static final int BEATS_PER_TIMEOUT = 4;

    private final Map<Thread, Map.Entry<String, Long>> calls = new ConcurrentHashMap<>();

    public Watchdog(Router router, long timeoutMillis) {
        long period = Math.max(1, timeoutMillis / BEATS_PER_TIMEOUT);
        Runnable beat = () -> {
            for (Map.Entry<String, Long> call : calls.values()) {
                if (TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - call.getValue()) > timeoutMillis) {
                    router.fail("the provider has been silent for longer than `timeout` while " + call.getKey());
                }
            }
            router.tell("alive");
        };
        Executors.newSingleThreadScheduledExecutor()
                .scheduleWithFixedDelay(beat, period, period, TimeUnit.MILLISECONDS);
    }

    /** The current thread has begun something that must end in time. */
    public void busy(String activity) {
        calls.put(Thread.currentThread(), Map.entry(activity, System.nanoTime()));
    }

    public void idle() {
        calls.remove(Thread.currentThread());
    }
}
